package worker

import "regexp"

// refusals explain the errors that the sandbox causes, and name what to do instead. The first match applies.
var refusals = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{
		regexp.MustCompile(`\b(listen|bind) EPERM\b|(?s:(socketserver\.py|create_server).*Operation not permitted)`),
		"An op cannot listen on a port. Make an op for each route, or receive requests with a webhook.",
	},
	{
		regexp.MustCompile(`Permission denied: '(/dev/shm/|/psm_)`),
		"An op shares no memory with other processes. Between threads, use plain objects and the module threading.",
	},
	{
		regexp.MustCompile(`\b(connect|send|query[A-Z]\w*|getaddrinfo) (EPERM|EAI_\w+|ENOTFOUND|ECONNREFUSED|EBUSY)\b|` +
			`socket\.gaierror|NameResolutionError|(?s:\bsocket\b.*Operation not permitted)`),
		"An op has no network but ctx.fetch, ctx.egress and HTTP requests to capabilities.egress.connections. " +
			"Reach a database or a mail service through its HTTP API, or keep the data in ctx.records.",
	},
	{
		regexp.MustCompile(`\bspawn(Sync)? .*(EPERM|EACCES)|(?s:(subprocess|multiprocessing|os\.fork).*(not permitted|Permission denied))`),
		"An op cannot start a program or a process; use threads (a Worker, ThreadPool or ThreadPoolExecutor), background runs, " +
			"a package that does the work itself, or a service through a connection.",
	},
	{
		regexp.MustCompile(`\bEACCES: permission denied, \w+ '|Permission denied: '`),
		"An op writes only in its copy of server/, which os.tmpdir() and tempfile also give. " +
			"It reads only that, its packages and read_paths in plugin.toml.",
	},
	{
		regexp.MustCompile(`\bEPERM\b|\bEACCES\b|Operation not permitted|Permission denied`),
		"An op has no network but ctx.fetch, ctx.egress and its connections, and starts no programs. " +
			"It changes only its copy of server/, which is also its TMPDIR, and reads only that, its packages and read_paths in plugin.toml.",
	},
}

// explainRefusal returns a line to add to an op's error, or "".
func explainRefusal(message string) string {
	for _, refusal := range refusals {
		if refusal.pattern.MatchString(message) {
			return "\n" + refusal.advice
		}
	}
	return ""
}
