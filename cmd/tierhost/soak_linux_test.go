package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// put answers with the value before, so that its caller can tell whether that was lost.
var soakPrograms = map[string]string{
	"node": `// Edition %d.
exports.put = ({ key, n }, ctx) => {
	const before = ctx.records.get("global", "notes", key).doc ?? 0;
	ctx.records.put("global", "notes", key, n);
	ctx.records.query("global", "notes", { sort: "n" });
	console.log(key, n);
	return before;
};
exports.op = async (input, ctx) => { await ctx.step("a", () => ctx.capsule.write("f", "x")); await ctx.sleep(50); return ctx.step("b", () => 1) };`,
	"python": `# Edition %d.
def put(input, ctx):
    before = ctx.records.get("global", "notes", input["key"])["doc"] or 0
    ctx.records.put("global", "notes", input["key"], input["n"])
    ctx.records.query("global", "notes", sort="n")
    print(input)
    return before
def op(input, ctx):
    ctx.step("a", lambda: ctx.capsule.write("f", "x"))
    ctx.sleep(50)
    return ctx.step("b", lambda: 1)`,
}

// A soak counts what happens to one host.
type soak struct {
	*site
	done   atomic.Bool
	mu     sync.Mutex
	counts map[string]int
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *soak) counted(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[what]
}

func (s *soak) going() bool { return !s.done.Load() && !s.Failed() }

// awaitSuccesses returns once work that began after now has succeeded.
func (s *soak) awaitSuccesses(after string) {
	for what, clients := range map[string]int{"calls that succeeded": 2, "durable runs that completed": 1} {
		before := s.counted(what)
		s.await(what+" after "+after, func() bool { return s.counted(what) > before+clients || s.Failed() })
	}
}

// causes are all that may fail a request here.
var causes = regexp.MustCompile(`disk is full|the call was cut off|ended by signal 9|cannot start a worker`)

func (s *soak) failed(answer string) {
	cause := causes.FindString(answer)
	if s.count("failed: " + cause); cause == "" {
		s.Errorf("a request failed with %.500s", answer)
	}
}

func (s *soak) keepWriting(key string) {
	for n, acknowledged := 1, 0; s.going(); n++ {
		s.count("calls")
		answer, before := s.call("put", fmt.Sprintf(`{"key": %q, "n": %d}`, key, n)), 0
		if _, err := fmt.Sscanf(answer, `200 {"result":%d}`, &before); err != nil {
			s.failed(answer)
		} else if before < acknowledged {
			s.Errorf("%s was acknowledged as %d, and is %d", key, acknowledged, before)
		} else {
			s.count("calls that succeeded")
			acknowledged = n
		}
		time.Sleep(40 * time.Millisecond)
	}
}

func (s *soak) runDurably() {
	for s.going() {
		s.count("durable runs")
		answer := request("POST", s.AdminURL+"/api/runs", `{"op": "op"}`, "Authorization", "Bearer "+s.Token)
		if !strings.HasPrefix(answer, "202 ") {
			s.failed(answer)
			time.Sleep(100 * time.Millisecond)
		} else if run := s.awaitRun(regexp.MustCompile(`run_\w+`).FindString(answer)); run.Status != "completed" {
			// A step that meets a full disk three times fails, as any failing step does.
			s.failed(run.Error.Message)
		} else {
			s.count("durable runs that completed")
		}
	}
}

// misbehave sends requests a little at a time, and hangs up before, within or after them.
func (s *soak) misbehave(random *rand.Rand) {
	const body = `{"input": {"key": "rude", "n": 1}}`
	text := fmt.Sprintf("POST /_terminus/server/put HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	for s.going() {
		s.count("rude clients")
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		if err != nil {
			s.Error(err)
			return
		}
		for piece := range slices.Chunk([]byte(text[:min(len(text), random.IntN(2*len(text)))]), 20) {
			_, _ = conn.Write(piece)
			time.Sleep(30 * time.Millisecond)
		}
		_ = conn.Close()
	}
}

// A usage is what a host takes up, in kilobytes.
type usage struct{ memory, temporary, stored int }

func (s *soak) usage() (used usage) {
	for _, pid := range append(s.processes(), s.PID) {
		used.memory += kilobytes(pid, "smaps_rollup", "Pss")
	}
	du, err := exec.Command("du", "-sk", s.temp).Output()
	check(s.T, err)
	_, err = fmt.Sscan(string(du), &used.temporary)
	check(s.T, err)
	// Pages in use are counted, since the file keeps the room that the large records of fillDisk took.
	db, err := sql.Open("sqlite", s.data+"/tierhost.db")
	check(s.T, err)
	defer func() { check(s.T, db.Close()) }()
	check(s.T, db.QueryRow("SELECT (page_count - freelist_count) * page_size / 1024 FROM pragma_page_count, pragma_freelist_count, pragma_page_size").Scan(&used.stored))
	return used
}

func kilobytes(pid int, file, key string) (size int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), "\n"+key+":")
	_, _ = fmt.Sscan(rest, &size)
	return size
}

// TIERHOST_TEST_SOAK sets how long it lasts; `make soak` gives ten minutes. From a minute on, the disk fills up too.
// TIERHOST_TEST_MODE sets the tiers' mode.
func TestSoak(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("TIERHOST_TEST_SOAK"), "3s"))
	check(t, err)
	for language, program := range soakPrograms {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			s := &soak{site: newScripted(t, language, ""), counts: map[string]int{}}
			s.run(language, program, length)
		})
	}
}

func (s *soak) run(language, program string, length time.Duration) {
	edition, entry := 0, map[string]string{"node": "server/main.js", "python": "server/main.py"}[language]
	mishaps := map[string]func(){
		"saves":          func() { edition++; s.write(entry, fmt.Sprintf(program, edition)) },
		"swaps":          func() { s.expect(s.admin("POST", "/api/tiers/reload"), "200 ") },
		"killed workers": func() { s.killWorkers() },
		"killed plugins": func() { s.killTier() },
	}
	if check(s.T, os.Mkdir(s.data, 0o700)); length >= time.Minute {
		if err := syscall.Mount("tmpfs", s.data, "tmpfs", 0, "size=64m,mode=700"); err != nil {
			s.Logf("the disk will not fill up, as only root can mount a small one: %v", err)
		} else {
			s.Cleanup(func() { check(s.T, syscall.Unmount(s.data, syscall.MNT_DETACH)) })
			mishaps["full disks"] = s.fillDisk
		}
	}
	s.write("terminus.json", fmt.Sprintf(`{"capabilities": {"server": {"language": %q, "entrypoint": %q, "ops": {"put": {}, "op": {"durable": true}},
		"records": {"scopes": ["global"], "collections": ["notes", "large"]}}}}`, language, entry))
	s.write("plugin.toml", fmt.Sprintf("host.keep_runs = 100\ntiers.%s.mode = %q", language, os.Getenv("TIERHOST_TEST_MODE")))
	mishaps["saves"]()
	s.start().expect(s.call("put", `{"key": "first", "n": 1}`), "200 ")
	rest := s.restingFootprint()
	before := s.usage()

	var clients sync.WaitGroup
	stopClients := func() { s.done.Store(true); clients.Wait() }
	defer stopClients()
	for _, client := range []func(){func() { s.keepWriting("a") }, func() { s.keepWriting("b") }, s.runDurably, func() { s.misbehave(rand.New(rand.NewPCG(1, 2))) }} {
		clients.Go(client)
	}
	suffer := func(length time.Duration) {
		for until := time.Now().Add(length); time.Now().Before(until) && !s.Failed(); {
			for _, name := range slices.Sorted(maps.Keys(mishaps)) {
				time.Sleep(min(2*time.Second, length/8))
				s.count(name)
				mishaps[name]()
				s.awaitSuccesses(name)
			}
		}
	}
	suffer(length / 2)
	// One tier process lasts through the second half, so that its own leaks add up. It comes from a restart.
	s.killTier()
	delete(mishaps, "swaps")
	delete(mishaps, "killed plugins")
	suffer(length / 2)
	stopClients()

	s.expectFootprint(rest)
	// The 200 runs that are kept take about 0.5 MB. Those beyond them go at the next pruning.
	var after usage
	eventually(func() bool { after = s.usage(); return after.stored <= before.stored+1024 })
	s.Logf("%v; %+v; kilobytes %+v, then %+v", s.counts, rest, before, after)
	if after.memory > 2*before.memory || after.stored > before.stored+1024 || after.temporary > before.temporary+512 {
		s.Error("the memory or the disk has grown too much")
	}
}

func (s *soak) fillDisk() {
	ballast := s.data + "/ballast"
	if err := os.WriteFile(ballast, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		s.Errorf("the disk did not fill up: %v", err)
	}
	// SQLite writes its log over again, and would go on for long without asking for room.
	// The records have their own collection, or the history of each call would keep a part of them.
	large := fmt.Sprintf(`{"data": %q}`, strings.Repeat("x", 1<<20-2))
	for n := range 8 {
		request("PUT", s.AdminURL+fmt.Sprint("/api/record?collection=large&id=", n), large, "Authorization", "Bearer "+s.Token)
	}
	time.Sleep(time.Second)
	check(s.T, os.Remove(ballast))
	for n := range 8 {
		s.admin("DELETE", fmt.Sprint("/api/record?collection=large&id=", n))
	}
}
