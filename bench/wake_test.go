package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
)

// suspend runs the op "wake" through its steps, and returns its id and how long that took.
func (h durableHost) suspend(b *testing.B, steps int) (id string, ms float64) {
	start := time.Now()
	id = must(h.Client().StartRun(b.Context(), api.StartRequest{Op: "wake", Input: fmt.Append(nil, steps)})).ID
	h.expect(b, "waiting")
	return id, millis(time.Since(start))
}

// wake returns the time from a signal to the end of its run.
func (h durableHost) wake(b *testing.B, id string) (ms float64) {
	time.Sleep(pause)
	start := time.Now()
	must(0, h.Client().SignalRun(b.Context(), id, "go", api.SignalRequest{}))
	h.expect(b, "completed")
	return millis(time.Since(start))
}

// BenchmarkWake compares waking a run with the time that its steps took.
func BenchmarkWake(b *testing.B) {
	eachDatabase(b, func(b *testing.B, database string) {
		for _, language := range []string{"node", "python"} {
			for _, steps := range []int{400, 4000} {
				b.Run(fmt.Sprint(language, "/", steps), func(b *testing.B) {
					h := openDurable(b, language, hostsdk.Options{Database: database})
					var ran, woke []float64
					for b.Loop() {
						id, took := h.suspend(b, steps)
						ran, woke = append(ran, took), append(woke, h.wake(b, id))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(median(ran), "run-ms")
					b.ReportMetric(median(woke), "wake-ms")
					b.ReportMetric(median(ran)/median(woke), "times-faster")
				})
			}
		}
	})
}

// BenchmarkOlderVersion wakes a run of a Node program with a large package, before and after the program is saved again.
func BenchmarkOlderVersion(b *testing.B) {
	for _, functions := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(functions, "-functions"), func(b *testing.B) {
			dir := b.TempDir()
			must(0, os.CopyFS(dir, os.DirFS("testdata/node")))
			var large strings.Builder
			for n := range functions {
				fmt.Fprintf(&large, "exports.f%d = function (a, b) { return a * %[1]d + String(b).length; };\n", n)
			}
			must(0, os.MkdirAll(dir+"/node_modules/large", 0o755))
			must(0, os.WriteFile(dir+"/node_modules/large/index.js", []byte(large.String()), 0o644))
			entry := filepath.Join(dir, "server/main.js")
			source, saves := must(os.ReadFile(entry)), 0
			save := func() {
				saves++
				must(0, os.WriteFile(entry, fmt.Appendf(nil, "%s\nrequire('large'); // %d", source, saves), 0o644))
			}
			save()
			h := openDurable(b, "node", hostsdk.Options{AppDir: dir})
			settle := func() {
				must(h.Invoke(b.Context(), hostsdk.Request{Op: "echo"}))
				h.expect(b, "completed")
				time.Sleep(3 * time.Second) // For the pool to refill, and for a program that is not needed to be unloaded.
			}
			var current, older []float64
			for b.Loop() {
				first, _ := h.suspend(b, 1)
				second, _ := h.suspend(b, 1)
				settle()
				current = append(current, h.wake(b, first))
				save()
				settle()
				older = append(older, h.wake(b, second))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(current), "current-ms")
			b.ReportMetric(median(older), "older-ms")
		})
	}
}
