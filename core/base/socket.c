#include "core/api/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/api/error.h"
#include "core/api/sys.h"
#include "core/api/text.h"

#define PATH_LIMIT (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1)
#define BACKLOG    64

int socket_check_path(const char *path)
{
	return strlen(path) > PATH_LIMIT
		       ? refuse("a socket's path may have %zu bytes at most", PATH_LIMIT)
		       : 0;
}

static int make_socket(struct sockaddr_un *address, const char *path, int type)
{
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	format(address->sun_path, sizeof(address->sun_path), "%s", path);
	return fd < 0 ? -errno : fd;
}

int socket_connect(const char *path, int type)
{
	struct sockaddr_un address;
	int fd = make_socket(&address, path, type), error;

	if (fd < 0 || !connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	error = -errno;
	close(fd);
	return error;
}

/* A socket that nobody listens to was left by a recorder that was killed. */
static int clear_place(const struct listener *listener)
{
	int other = socket_connect(listener->path, listener->type | SOCK_NONBLOCK);
	bool is_in_use = other >= 0 || other == -EAGAIN;
	struct stat status;

	sys_close(&other);
	if (is_in_use)
		return -EBUSY;
	if (!lstat(listener->path, &status) && S_ISSOCK(status.st_mode))
		unlink(listener->path);
	return 0;
}

static int bind_socket(struct listener *listener)
{
	struct sockaddr_un address;
	int error = clear_place(listener);
	int fd = error ? error
		       : make_socket(&address, listener->path, listener->type | SOCK_NONBLOCK);

	if (fd < 0)
		return fd;
	/* The name gets the descriptor's mode, so it is never open to all. */
	if (fchmod(fd, 0600) || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    (listener->group && chown(listener->path, -1, listener->group)) ||
	    chmod(listener->path, listener->mode) ||
	    (listener->type == SOCK_STREAM
		     ? listen(fd, BACKLOG)
		     : setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)))) {
		error = -errno;
		close(fd);
		return error;
	}
	listener->watch.fd = fd;
	listener->is_bound = true;
	return 0;
}

static int try_to_listen(struct listener *listener)
{
	int error = bind_socket(listener);

	if (!error)
		watch_set(&listener->watch, EPOLLIN);
	else if (error != -EBUSY && !listener->has_warned)
		warn("cannot listen at %s: %s; recording goes on, and mrec keeps trying",
		     listener->path, strerror(-error));
	listener->has_warned = error;
	return error;
}

/* Early in a boot, the place may be read-only, or be hidden by a later mount. */
static void check_place(struct timer *timer)
{
	struct listener *listener = container_of(timer, struct listener, timer);

	if (listener->is_bound && !access(listener->path, F_OK)) {
		watch_set(&listener->watch, EPOLLIN);
		return;
	}
	if (listener->is_bound) {
		watch_remove(&listener->watch);
		sys_close(&listener->watch.fd);
		listener->is_bound = false;
	}
	try_to_listen(listener);
}

int listener_start(struct listener *listener)
{
	if (try_to_listen(listener) == -EBUSY)
		return fail(-EBUSY,
			    "another recorder listens at %s: stop it, or name another socket",
			    listener->path);
	listener->timer.expired = check_place;
	timer_every(&listener->timer, NS_PER_S);
	return 0;
}

void listener_pause(struct listener *listener)
{
	watch_set(&listener->watch, 0);
}

void listener_stop(struct listener *listener)
{
	if (listener->is_bound)
		unlink(listener->path);
}
