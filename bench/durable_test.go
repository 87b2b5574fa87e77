package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A durableHost tells when a step calls "mark", and when an activation has ended.
type durableHost struct {
	*hostsdk.Host
	marks chan time.Time
	ended chan hostsdk.Run
}

func openDurable(b *testing.B, language string, options hostsdk.Options) durableHost {
	h := durableHost{marks: make(chan time.Time, 1), ended: make(chan hostsdk.Run, 1000)}
	options.OnRun = func(run hostsdk.Run) { h.ended <- run }
	options.Calls = map[string]hostsdk.CallFunc{"mark": func(context.Context, hostsdk.Call) (any, error) {
		h.marks <- time.Now()
		return nil, nil
	}}
	h.Host = open(b, language, options)
	return h
}

func (h durableHost) expect(b *testing.B, status string) {
	if run := <-h.ended; run.Status != status {
		b.Fatalf("%+v", run)
	}
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func BenchmarkSteps(b *testing.B) {
	for _, language := range []string{"node", "python"} {
		b.Run(language, func(b *testing.B) {
			h := openDurable(b, language, hostsdk.Options{})
			var first, short, long []float64
			// The pauses are uneven, so that they cannot fall in step with a timer of the host's.
			run := func(steps int) (toFirst, fromFirst float64) {
				time.Sleep(pause + time.Duration(len(first)*7%50)*time.Millisecond)
				start := time.Now()
				must(h.Start(b.Context(), hostsdk.Request{Op: "steps", Input: fmt.Append(nil, steps)}))
				marked := <-h.marks
				h.expect(b, "completed")
				return millis(marked.Sub(start)), millis(time.Since(marked))
			}
			for b.Loop() {
				toFirst, hundred := run(100)
				_, thousand := run(1000)
				first, short, long = append(first, toFirst), append(short, hundred), append(long, thousand)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(first), "first-step-ms")
			b.ReportMetric(median(short), "100-steps-ms")
			b.ReportMetric(median(long), "1000-steps-ms")
		})
	}
}

// tree gives the number of processes in a tier's group, and the resident memory of those and of this one.
func tree(tier int) (processes, megabytes float64) {
	time.Sleep(time.Second) // For the pool to refill.
	runtime.GC()
	for line := range strings.Lines(string(must(exec.Command("ps", "-A", "-o", "pid=,pgid=,rss=").Output()))) {
		fields := strings.Fields(line)
		if fields[1] == strconv.Itoa(tier) {
			processes++
		} else if fields[0] != strconv.Itoa(os.Getpid()) {
			continue
		}
		megabytes += must(strconv.ParseFloat(fields[2], 64)) / 1024
	}
	return processes, megabytes
}

// BenchmarkSleepers reports what 10,000 sleeping runs add. Run it once.
func BenchmarkSleepers(b *testing.B) {
	const batch = 100
	h := openDurable(b, "python", hostsdk.Options{})
	tier := neededTier(h.Host).PID
	processes, megabytes := tree(tier)
	for b.Loop() {
		for range 10_000 / batch {
			for range batch {
				must(h.Start(b.Context(), hostsdk.Request{Op: "sleeper"}))
			}
			for range batch {
				h.expect(b, "waiting")
			}
		}
	}
	processesAfter, megabytesAfter := tree(tier)
	b.ReportMetric(processesAfter-processes, "added-processes")
	b.ReportMetric(megabytesAfter-megabytes, "added-MB")
}
