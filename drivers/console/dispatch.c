/* Runs the verb of a line: at once, as a job on a worker, or with a promise to answer later. */
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "core/api/clock.h"
#include "core/api/memory.h"
#include "core/api/option.h"
#include "core/api/parse.h"
#include "core/api/storage.h"
#include "drivers/console/console.h"

#define MUTE_TIME       (5 * NS_PER_S)
#define CANCEL_CHECK_MS 100

/* Verbs that need scratch space take turns on one worker; the other keeps `captures` quick. */
struct console_job {
	struct job job;
	struct worker *worker;
	const struct verb *verb;
	struct client *client;
	struct request request;
	struct text out, result;
	char line[2 * (LINE_MAX_BYTES + 1)], out_buffer[512], result_buffer[PATH_SIZE + 64];
	char error[ERROR_MAX];
};

static struct console_job *jobs;
static size_t scratch_size;
static void *scratch;
static u32 allowed;
static bool is_allow_given;

static u32 bit_of(const struct verb *verb)
{
	return 1U << (verb - __start_mrec_verb);
}

bool verb_is_allowed(const struct verb *verb)
{
	return is_allow_given ? allowed & bit_of(verb) : verb->allowed_by_default;
}

static const struct verb *find_verb(const char *name)
{
	struct nearest nearest = {.typed = name};

	for_each_registered(verb, verb) {
		if (word_index(verb->name, name) == 0)
			return verb;
		nearest_offer(&nearest, verb->name);
	}
	if (!refuse_if_configured_out("verb", name))
		refuse(nearest.distance <= 2 ? UNKNOWN_VERB " '%.32s': did you mean %s?"
					     : UNKNOWN_VERB " '%.32s': help lists them",
		       name, nearest.best);
	return NULL;
}

static int set_allow(void *context, const char *value)
{
	is_allow_given = true;
	while (*(value += strspn(value, " \t,"))) {
		char name[32];
		size_t length = strcspn(value, " \t,");
		const struct verb *verb =
			find_verb(format(name, sizeof(name), "%.*s", (int)length, value));

		if (word_index("all", name) == 0)
			allowed = UINT32_MAX;
		else if (verb)
			allowed |= bit_of(verb);
		else
			return -EUSAGE;
		value += length;
	}
	return 0;
}

GLOBAL_KEY(allow, "allow", "VERBS", set_allow);

static void answer(struct client *client, int error, const char *words)
{
	char buffer[RESULT_SIZE];
	struct text text = client_text(client, buffer, sizeof(buffer));

	text_printf(&text, error ? "error: %s\n" : "ok%s\n", words);
	text_flush(&text);
}

/* `line` has room for twice the longest line. */
static void split_words(struct request *request, char *line, const char *typed)
{
	char *word = line + LINE_MAX_BYTES + 1;

	typed = skip_blanks(typed);
	request->arguments = trim(format(line, LINE_MAX_BYTES + 1, "%s", strchrnul(typed, ' ')));
	format(word, LINE_MAX_BYTES + 1, "%s", typed);
	while (*word && request->argc < MAX_VERB_WORDS) {
		char *end = strchrnul(word, ' ');

		request->argv[request->argc++] = word;
		word = (char *)skip_blanks(end);
		*end = '\0';
	}
}

static int write_patiently(struct text *text)
{
	struct client *client = container_of(text, struct console_job, out)->client;
	struct pollfd line = {.fd = text->fd, .events = POLLOUT};

	for (size_t done = 0; done < text->length;) {
		ssize_t sent = load_acquire(&client->is_cancelled)
				       ? -1
				       : write(line.fd, text->data + done, text->length - done);

		if (load_acquire(&client->is_cancelled) ||
		    (sent < 0 && errno != EAGAIN && errno != EINTR))
			return -ECANCELED;
		if (sent < 0)
			poll(&line, 1, CANCEL_CHECK_MS);
		done += MAX(sent, 0);
	}
	return 0;
}

static int run_job(struct job *generic)
{
	struct console_job *job = container_of(generic, struct console_job, job);
	int error = job->verb->run(&job->request);

	format(job->error, sizeof(job->error), "%s", error_text());
	if (text_flush(&job->out))
		error = -ECANCELED;
	if (job->verb->scratch_size)
		plan_release(scratch, scratch_size);
	return error;
}

static void finish_job(struct job *generic)
{
	struct console_job *job = container_of(generic, struct console_job, job);
	struct client *client = job->client;

	client->job = NULL;
	if (generic->result == -ECANCELED && client->is_terminal) {
		tcflush(client->watch.fd, TCOFLUSH);
		(void)!write(client->watch.fd, "\n", 1);
	}
	answer(client, generic->result,
	       generic->result == -ECANCELED ? "stopped by Ctrl+C"
	       : generic->result             ? job->error
					     : job->result_buffer);
	for_each_client(waiting)
		client_pump(waiting);
}

static bool start_job(struct client *client, const struct verb *verb, const struct request *request)
{
	struct console_job *job = &jobs[verb->scratch_size != 0];

	/* The echo comes first. */
	client_send(client);
	if (job->job.busy || client->output_length)
		return false;
	job->job = (struct job){.run = run_job, .done = finish_job};
	job->verb = verb;
	job->client = client;
	job->out = text_to_fd(client->watch.fd, job->out_buffer, sizeof(job->out_buffer));
	job->out.flush = write_patiently;
	job->result = text_buffer(job->result_buffer, sizeof(job->result_buffer));
	job->request = (struct request){.source = request->source,
					.sender = request->sender,
					.out = &job->out,
					.result = &job->result,
					.scratch = scratch};
	split_words(&job->request, job->line, client->editor.line);
	client->is_cancelled = false;
	client->job = job;
	return job_submit(job->worker, &job->job);
}

static int check_request(const struct client *client, const struct verb *verb, int arguments)
{
	if (client->editor.is_too_long)
		return refuse("the line is longer than the limit of %d bytes", LINE_MAX_BYTES);
	if (!verb)
		return -EUSAGE;
	if (client->is_terminal && !verb_is_allowed(verb))
		return refuse("%s is not allowed on this console: add it to the key `allow`",
			      verb->name);
	if (arguments < verb->min_arguments || arguments > verb->max_arguments)
		return refuse("usage: %s %s", verb->name, verb->usage);
	return 0;
}

bool dispatch_line(struct client *client)
{
	char line[2 * (LINE_MAX_BYTES + 1)], out_buffer[512], result_buffer[RESULT_SIZE];
	struct text out = client_text(client, out_buffer, sizeof(out_buffer));
	struct text result = text_buffer(result_buffer, sizeof(result_buffer));
	struct request request = {.source = client->is_terminal ? "console" : "ctl",
				  .sender = client->pid,
				  .out = &out,
				  .result = &result};
	const struct verb *verb;
	int error;

	split_words(&request, line, client->editor.line);
	if (!request.argc)
		return true;
	/* A far end that echoes would get an answer to each answer, and repeat each verb for ever.
	 */
	if (client->is_terminal && word_index("error: mrec: ok", request.argv[0]) >= 0) {
		client->mute_until = monotonic_ns() + MUTE_TIME;
		return true;
	}
	verb = find_verb(request.argv[0]);
	error = check_request(client, verb, request.argc - 1);
	if (client->job || client->nr_promises == ARRAY_SIZE(client->promises) ||
	    (client->nr_promises && (error || !verb->promises)))
		return false;
	if (!error && verb->is_job)
		return start_job(client, verb, &request);
	if (!error && verb->promises) {
		struct promise *promise = &client->promises[client->nr_promises++];

		*promise = (struct promise){0};
		request.scratch = promise;
		if (verb->run(&request))
			format(promise->error, sizeof(promise->error), "%s", error_text());
		dispatch_settle(client);
		return true;
	}
	error = error ? error : verb->run(&request);
	text_flush(&out);
	answer(client, error, error ? error_text() : result_buffer);
	return true;
}

void dispatch_settle(struct client *client)
{
	struct promise *promise = client->promises;

	while (client->nr_promises && !promise->waiting) {
		char buffer[MAX_SECTIONS * PATH_SIZE], path[PATH_SIZE];
		struct text words = text_buffer(buffer, sizeof(buffer));

		text_printf(&words, "%s", promise->error);
		for_each_section(section)
			if (promise->numbers[section->index])
				text_printf(&words, promise->error[0] ? "; saved %s" : " %s",
					    storage_path(path, promise->numbers[section->index],
							 section->name));
		answer(client, promise->error[0], buffer);
		client->nr_promises--;
		promise[0] = promise[1];
	}
}

static void keep_promise(struct promise *promise, const struct capture *capture)
{
	unsigned index = capture->section->index;

	if (promise->tickets[index] != capture->ticket)
		return;
	promise->tickets[index] = 0;
	promise->waiting--;
	if (capture->result)
		format(promise->error, sizeof(promise->error), "%s%s", capture->error,
		       capture->is_deferred ? TRIES_AGAIN : "");
	else
		promise->numbers[index] = capture->number;
}

static void on_saved(const struct capture *capture)
{
	for_each_client(client) {
		if (client->watch.fd < 0)
			continue;
		for (unsigned i = 0; capture->section && i < client->nr_promises; i++)
			keep_promise(&client->promises[i], capture);
		timer_after(&client->pump_timer, 0);
	}
}

static int prepare(void)
{
	char *outputs;

	if (!recorder.is_resident)
		return 0;
	for_each_registered(verb, verb)
		scratch_size = MAX(scratch_size, verb->scratch_size);
	clients = plan_reserve("console", MAX_CLIENTS * sizeof(*clients));
	outputs = plan_reserve("console", MAX_CLIENTS * OUTPUT_SIZE);
	jobs = arena_alloc(2 * sizeof(*jobs));
	scratch = plan_reserve("report and send", scratch_size);
	if (!clients || !outputs || !jobs || !scratch)
		return -ENOMEM;
	for (int i = 0; i < MAX_CLIENTS; i++) {
		clients[i].watch.fd = -1;
		clients[i].output = outputs + i * OUTPUT_SIZE;
	}
	for (int i = 0; i < (scratch_size ? 2 : 1); i++)
		if (!(jobs[i].worker = worker_new("mrec-console", WORKER_BACKGROUND)))
			return -ENOMEM;
	return 0;
}

REGISTER(module, console) = {.prepare = prepare, .saved = on_saved};
