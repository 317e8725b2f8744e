/* packets COUNT: sends that many datagrams to itself over loopback, each one NET_RX softirq. */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

int main(int argc, char **argv)
{
	struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(self);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	char byte = 0;

	if (bind(fd, (struct sockaddr *)&self, size) ||
	    getsockname(fd, (struct sockaddr *)&self, &size))
		return 1;
	for (long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1; count > 0; count--)
		if (sendto(fd, &byte, 1, 0, (struct sockaddr *)&self, size) != 1 ||
		    recv(fd, &byte, 1, 0) != 1)
			return 1;
	return 0;
}
