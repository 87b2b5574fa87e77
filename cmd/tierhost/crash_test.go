package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// Ten steps, each of which notes that it ran. With the input {"fail": true} the run then fails, and is undone.
var tenSteps = map[string]string{
	"node": `
		const note = async (ctx, name) => {
			const notes = ctx.records.get("global", "notes", ctx.run_id).doc ?? [];
			ctx.records.put("global", "notes", ctx.run_id, [...notes, name + "#" + ctx.current_step.attempt]);
			await new Promise((resolve) => setTimeout(resolve, 15));
			return name + "#" + ctx.current_step.attempt;
		};
		exports.notes = (id, ctx) => ctx.records.get("global", "notes", id).doc;
		exports.op = async (input, ctx) => {
			for (let n = 0; n < 10; n++) await ctx.step("s" + n, () => note(ctx, "s" + n), { undo: () => note(ctx, "u" + n) });
			if (input.fail) throw new Error("on purpose");
		};`,
	"python": `
import time
def note(ctx, name):
    name += f"#{ctx.current_step['attempt']}"
    ctx.records.put("global", "notes", ctx.run_id, [*(notes(ctx.run_id, ctx) or []), name])
    time.sleep(0.015)
    return name
def notes(id, ctx): return ctx.records.get("global", "notes", id)["doc"]
def op(input, ctx):
    for n in range(10):
        ctx.step(f"s{n}", lambda: note(ctx, f"s{n}"), undo=lambda result: note(ctx, "u" + result[1]))
    if input["fail"]: raise Exception("on purpose")`,
}

func newDurable(t *testing.T, language string) *site {
	s := newScripted(t, language, tenSteps[language])
	manifest, err := os.ReadFile(s.app + "/terminus.json")
	check(t, err)
	check(t, os.WriteFile(s.app+"/terminus.json", []byte(strings.Replace(string(manifest), `"op": {}`, `"notes": {}, "op": {"durable": true}`, 1)), 0o600))
	return s.start()
}

func (s *site) startRun(op string, input any) string {
	text, err := json.Marshal(input)
	check(s.T, err)
	run, err := s.client().StartRun(s.Context(), api.StartRequest{Op: op, Input: text})
	check(s.T, err)
	return run.ID
}

type finishedRun struct {
	Status     string
	Error      struct{ Message string }
	FinishedAt string `json:"finished_at"`
	Steps      []struct{ Kind, Result string }
}

func (s *site) awaitRun(id string) (run finishedRun) {
	s.await("run "+id, func() bool {
		stored, err := s.client().Run(s.Context(), id)
		check(s.T, err)
		raw, err := json.Marshal(stored)
		check(s.T, err)
		_ = json.Unmarshal(raw, &run) // Only the results that are strings matter.
		return run.FinishedAt != ""
	})
	return run
}

// TIERHOST_TEST_KILLS sets the number of kills for each language; `make crash` does 100.
func TestDurableRunsSurviveKills(t *testing.T) {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("TIERHOST_TEST_KILLS"), "9"))
	check(t, err)
	for language := range tenSteps {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			s, random := newDurable(t, language), rand.New(rand.NewPCG(1, 2))
			fails, victims := map[string]bool{}, map[string]int{}
			for range kills {
				for _, fail := range []bool{false, true} {
					fails[s.startRun("op", map[string]bool{"fail": fail})] = fail
				}
				s.expect(s.call("notes", `"none"`), "200 ") // The tier serves again.
				time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
				victim := []string{"host", "plugin", "workers"}[random.IntN(3)]
				victims[victim]++
				s.kill(victim)
			}
			repeats := 0
			for id, fail := range fails {
				repeats += s.checkTenSteps(id, fail)
			}
			t.Logf("kills: %v; %d runs finished; %d steps or undos that were cut off ran again", victims, len(fails), repeats)
		})
	}
}

func (s *site) killTier() {
	var tier int
	s.await("a tier", func() bool { tier = s.tierPID(); return tier != 0 })
	check(s.T, syscall.Kill(tier, syscall.SIGKILL))
	s.await("the next generation", func() bool { return !slices.Contains([]int{tier, 0}, s.tierPID()) })
}

func (s *site) killWorkers() {
	tier := s.tierPID()
	for _, pid := range s.processes() {
		if group, _ := syscall.Getpgid(pid); group == tier && pid != tier {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// killHost also starts the next one.
func (s *site) killHost() {
	check(s.T, s.dev.Process.Kill())
	_ = s.dev.Wait()
	s.start()
}

func (s *site) kill(victim string) {
	switch victim {
	case "host":
		s.killHost()
	case "plugin":
		s.killTier()
	default:
		s.killWorkers()
	}
	// A call can still meet a worker that is dying.
	s.await("calls to work", func() bool { return strings.HasPrefix(s.call("notes", `"none"`), "200 ") })
}

// checkTenSteps returns how many attempts were repeats.
func (s *site) checkTenSteps(id string, fail bool) int {
	run, status, order := s.awaitRun(id), "completed", "s0 s1 s2 s3 s4 s5 s6 s7 s8 s9"
	if fail {
		status, order = "failed", order+" u9 u8 u7 u6 u5 u4 u3 u2 u1 u0"
	}
	var notes struct{ Result []string }
	check(s.T, json.Unmarshal([]byte(strings.TrimPrefix(s.call("notes", `"`+id+`"`), "200 ")), &notes))
	var names []string
	last := map[string]string{}
	for _, note := range notes.Result {
		names, last[note[:2]] = append(names, note[:2]), note
	}
	if names = slices.Compact(names); run.Status != status || strings.Join(names, " ") != order || fail && !strings.Contains(run.Error.Message, "on purpose") {
		s.Errorf("%s: %+v after %v", id, run, notes.Result)
	}
	// The attempt that was recorded is the last that ever ran.
	for n, step := range run.Steps[:min(10, len(run.Steps))] {
		if step.Result != last[fmt.Sprint("s", n)] {
			s.Errorf("%s recorded %s, after %v", id, step.Result, notes.Result)
		}
	}
	return len(notes.Result) - len(names)
}

func TestAPlainRunIsInterruptedByItsHostsDeath(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "python", counters["python"]).start()
	id := s.startRun("op", "spin")
	s.await("its write", func() bool { return strings.Contains(s.admin("GET", runPath(id)), "records_put") })
	check(t, s.dev.Process.Kill())
	_ = s.dev.Wait()
	s.expect(s.start().awaitRun(id).Status, "interrupted")
	s.expect(s.call("op", "null"), `200 {"result":2}`)
}
