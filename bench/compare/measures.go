package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// pause is the least time between two calls, as when a person uses an app.
	pause   = 75 * time.Millisecond
	callers = 8
	burst   = 20
	// settleTime lets pools fill, and what a server does as it starts come to an end.
	settleTime = time.Second
)

func millis(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds() * 1000
}

// pace calls each server in turn, so that all meet the same noise. The first calls warm them up.
func (r *rig) pace(t *table, op string, servers []*server, rowOf func(int) string) {
	time.Sleep(settleTime)
	for range r.calls / 4 {
		for _, s := range servers {
			check(s.call(op, input))
			time.Sleep(pause)
		}
	}
	for round := range r.rounds {
		for range r.calls {
			// In a new order each time, or one would always follow another's clearing up.
			for _, i := range rand.Perm(len(servers)) {
				time.Sleep(pause)
				t.add(rowOf(i), servers[i].name, round, millis(func() { check(servers[i].call(op, input)) }))
				if servers[i].name == nodePool {
					time.Sleep(pause) // It is still starting the next Node, which would slow whoever follows.
				}
			}
		}
	}
}

func (r *rig) paced(t *table) {
	servers := r.startAll(nodePool, nodeFork, python, miniflare, functions)
	r.pace(t, "echo", servers, func(int) string { return "Paced echo, ms" })
	r.pace(t, "rw10", servers[:4], func(int) string { return "Paced rw10, ms" })
}

func together(count int, work func() error) {
	var group errgroup.Group
	for range count {
		group.Go(work)
	}
	check(group.Wait())
}

func (r *rig) rate(call func() error) float64 {
	var done atomic.Int64
	start := time.Now()
	together(callers, func() (err error) {
		for ; err == nil && time.Since(start) < r.loadTime; done.Add(1) {
			err = call()
		}
		return err
	})
	return float64(done.Load()) / time.Since(start).Seconds()
}

// coldEcho is the least that a runtime started for one call must do: no sandbox, no HTTP, no copy of the program.
func (r *rig) coldEcho(s *server) error {
	cmd := exec.Command(r.node, "-e", `const {input} = JSON.parse(fs.readFileSync(0)); fs.writeSync(1, JSON.stringify(require("./server/main.js").echo(input)))`)
	if s.name == python {
		cmd = exec.Command(r.python, "-Bc", `import json, sys; from server.main import echo; json.dump(echo(json.load(sys.stdin)["input"], None), sys.stdout, separators=(",", ":"))`)
	}
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, []string{"LANG=C.UTF-8"}, strings.NewReader(`{"input":`+input+`}`)
	answer, err := cmd.Output()
	if err == nil && string(answer) != input {
		err = fmt.Errorf("a runtime answered %s", answer)
	}
	return err
}

func (r *rig) underLoad(t *table) {
	servers := r.startAll(nodePool, nodeFork, python, miniflare, functions)
	for round := range r.rounds {
		for _, s := range servers {
			t.add("Echo a second, 8 callers", s.name, round, r.rate(func() error { return s.call("echo", input) }))
			if s.name != functions {
				t.add("rw10 a second, 8 callers", s.name, round, r.rate(func() error { return s.call("rw10", input) }))
			}
			time.Sleep(r.loadTime / 2) // A pool fills up again.
			if s.name == nodeFork || s.name == python {
				t.add("Echo a second, starting the runtime for each", s.name, round, r.rate(func() error { return r.coldEcho(s) }))
			}
		}
	}
}

// startsAndSaves has one server running at a time, so that none shares pages with another.
func (r *rig) startsAndSaves(t *table) {
	var servers []*server
	for _, name := range append(tiers, miniflare, functions) {
		servers = append(servers, r.prepare(name))
		servers[len(servers)-1].start().stop() // The data directory is made.
	}
	for round := range r.rounds {
		for _, s := range servers {
			t.add("Start to first answer, ms", s.name, round, millis(func() { s.start() }))
			time.Sleep(min(settleTime, r.loadTime))
			if runtime.GOOS == "linux" {
				t.add("Idle memory, MB", s.name, round, megabytes(strconv.Itoa(s.process.Process.Pid)))
			}
			t.add("20 calls at once after idling, ms", s.name, round, millis(func() { together(burst, func() error { return s.call("echo", input) }) }))
			if s.name != functions {
				time.Sleep(min(settleTime, r.loadTime))
				edition := fmt.Sprintf(`"%d edition"`, round)
				text := regexp.MustCompile(`"\w+ edition"`).ReplaceAllString(read(s.source), edition)
				t.add("Save to first new answer, ms", s.name, round, millis(func() {
					write(s.source, text)
					s.await("edition", edition)
				}))
			}
			s.stop()
		}
	}
}

func (r *rig) manyFiles(t *table) {
	servers := r.startAll(tiers...)
	for _, name := range tiers {
		s := r.prepare(name)
		for i := range 999 {
			write(fmt.Sprintf("%s/server/data/%d/%d.txt", s.dir, i%20, i), strings.Repeat("text ", 200))
		}
		servers = append(servers, s.start())
	}
	r.pace(t, "echo", servers, func(i int) string {
		return []string{"Paced echo with one file, ms", "Paced echo with 1,000 files, ms"}[i/len(tiers)]
	})
}

func (r *rig) packages(t *table) {
	var servers []*server
	for _, name := range []string{nodePool, nodeFork} {
		s := r.prepare(name)
		check(os.CopyFS(s.dir+"/node_modules/zod", os.DirFS(peersDir+"/node_modules/zod")))
		write(s.source, `import { z } from "zod"; export const echo = (input) => z.object({ n: z.number() }).parse(input);`)
		servers = append(servers, s.start())
	}
	for _, preload := range []string{"preload = []", `preload = ["numpy"]`} {
		s := r.prepare(python, preload, fmt.Sprintf("runtime = %q", output(r.numpyPython, "-c", "import numpy, sys; print(sys.executable)")))
		write(s.source, "import numpy\ndef echo(input, ctx): return {'n': int(numpy.array([input['n']]).sum())}")
		servers = append(servers, s.start())
	}
	r.pace(t, "echo", servers, func(i int) string {
		return []string{"Paced, importing zod, ms", "Paced, importing zod, ms", "Paced, importing numpy, ms", "Paced, importing numpy with preload, ms"}[i]
	})
}
