package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

const maxOpenApps = 8

// A manyApps is a group of copies of one app. Each has data, and a run that sleeps.
type manyApps struct {
	*testing.B
	*hostsdk.Group
	dir     string
	options hostsdk.Options
	count   int
}

func newManyApps(b *testing.B, database string) *manyApps {
	m := &manyApps{B: b, dir: b.TempDir()}
	m.options = hostsdk.Options{AppDir: m.dir, Database: database, PluginDirs: []string{binDir}}
	m.Group = must(hostsdk.OpenGroup(b.Context(), hostsdk.GroupOptions{Shared: m.options}))
	b.Cleanup(func() { _ = m.Close(context.Background()) })
	return m
}

func (m *manyApps) copyApp(name, language string) hostsdk.Options {
	options := m.options
	options.AppDir = filepath.Join(m.dir, name)
	must(0, os.CopyFS(options.AppDir, os.DirFS("testdata/"+language)))
	manifest := filepath.Join(options.AppDir, "terminus.json")
	must(0, os.WriteFile(manifest, appName.ReplaceAll(must(os.ReadFile(manifest)), fmt.Appendf(nil, `"name": %q`, name)), 0o600))
	return options
}

var appName = regexp.MustCompile(`"name": "[^"]*"`)

func (m *manyApps) growTo(count int, language string) {
	for ; m.count < count; m.count++ {
		name := must(m.Add(m.copyApp(fmt.Sprint("app", m.count), language)))
		must(0, m.Use(m.Context(), name, func(host *hostsdk.Host) error {
			_, err := host.Start(m.Context(), hostsdk.Request{Op: "sleeper"})
			return err
		}))
	}
}

func (m *manyApps) echo(app int) (ms float64) {
	begun := time.Now()
	must(0, m.Use(m.Context(), fmt.Sprint("app", app), func(host *hostsdk.Host) error {
		_, err := host.Invoke(m.Context(), hostsdk.Request{Op: "echo"})
		return err
	}))
	return millis(time.Since(begun))
}

// tiers returns the pids of the tiers of the open apps.
func (m *manyApps) tiers() (pids []int) {
	for _, app := range m.Apps() {
		if app.State == "open" {
			must(0, m.Use(m.Context(), app.Name, func(host *hostsdk.Host) error {
				pids = append(pids, neededTier(host).PID)
				return nil
			}))
		}
	}
	return pids
}

// children counts the tiers that this process has, whichever app they are of.
func children() (count float64) {
	for _, list := range must(filepath.Glob("/proc/self/task/*/children")) {
		pids, _ := os.ReadFile(list) // The thread may have ended.
		for pid := range strings.FieldsSeq(string(pids)) {
			if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); strings.Contains(string(command), "tierhost-tier-") {
				count++
			}
		}
	}
	return count
}

// BenchmarkAppsIdle measures a host with 8 open apps, and 0, 8 and 192 closed ones. Run it once.
func BenchmarkAppsIdle(b *testing.B) {
	const apps, settle, window = 200, 12 * time.Second, 30 * time.Second
	eachDatabase(b, func(b *testing.B, database string) {
		m := newManyApps(b, database)
		ask := func(query string) float64 {
			if database == "sqlite" {
				return 0
			}
			stats := must(pgx.Connect(b.Context(), database))
			defer stats.Close(b.Context())
			return must(pgx.CollectOneRow(must(stats.Query(b.Context(), query)), pgx.RowTo[float64]))
		}
		const transactions = "SELECT (xact_commit + xact_rollback)::float8 FROM pg_stat_database WHERE datname = current_database()"
		measure := func(count int) (megabytes float64) {
			m.growTo(count, "python")
			time.Sleep(settle)
			pids := append(m.tiers(), os.Getpid())
			cpuBefore, transactionsBefore := cpuTime(pids...), ask(transactions)
			time.Sleep(window)
			report := func(value float64, unit string) { b.ReportMetric(value, fmt.Sprint(unit, "-with-", count)) }
			report(100*(cpuTime(pids...)-cpuBefore).Seconds()/window.Seconds(), "%-of-a-core")
			report((ask(transactions)-transactionsBefore)/window.Seconds(), "transactions/s")
			report(ask(ofHosts), "connections")
			report(children(), "tiers")
			debug.FreeOSMemory()
			return memoryMB("RssAnon")
		}
		for b.Loop() {
			few := measure(maxOpenApps)
			measure(2 * maxOpenApps)
			b.ReportMetric(1024*(measure(apps)-few)/(apps-maxOpenApps), "kB/closed-app")
		}
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkAppsFirstCall compares a closed app's first call, for which another must close, with starting a host for
// that call. It also measures one app's calls while another is flooded. Run it once.
func BenchmarkAppsFirstCall(b *testing.B) {
	const rounds, flooders = 45, 64
	for _, language := range []string{"node", "python"} {
		b.Run(language, func(b *testing.B) {
			eachDatabase(b, func(b *testing.B, database string) {
				m := newManyApps(b, database)
				m.growTo(maxOpenApps+1, language)
				alone := m.copyApp("alone", language)
				for b.Loop() {
					var firstCalls, starts []float64
					for round := range rounds {
						time.Sleep(6 * pause)
						firstCalls = append(firstCalls, m.echo(round%m.count))
						time.Sleep(6 * pause)
						begun := time.Now()
						host := must(hostsdk.Open(b.Context(), alone))
						must(host.Invoke(b.Context(), hostsdk.Request{Op: "echo"}))
						starts = append(starts, millis(time.Since(begun)))
						must(0, host.Close(b.Context()))
					}
					b.ReportMetric(median(firstCalls), "first-call-ms")
					b.ReportMetric(median(starts), "start-and-call-ms")
					b.ReportMetric(m.pacedBeside(0), "paced-ms")
					b.ReportMetric(m.pacedBeside(flooders), "paced-beside-a-flood-ms")
				}
				b.ReportMetric(0, "ns/op")
			})
		})
	}
}

func (m *manyApps) pacedBeside(flooders int) (ms float64) {
	ctx, stop := context.WithCancel(m.Context())
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop()
	for range flooders {
		flood.Go(func() {
			for ctx.Err() == nil {
				m.echo(1)
			}
		})
	}
	var times []float64
	for range 41 {
		time.Sleep(pause)
		times = append(times, m.echo(2))
	}
	return median(times)
}
