package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/records/backendtest"
)

// cpuTime adds up the time that the threads of some processes have spent on a core.
func cpuTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
			var spent time.Duration
			must(fmt.Sscan(string(must(os.ReadFile(file))), &spent))
			total += spent
		}
	}
	return total
}

// BenchmarkIdle measures a host and its tier after a call and a durable run, with another run asleep. Run it once.
func BenchmarkIdle(b *testing.B) {
	const settle, window = 5 * time.Second, 30 * time.Second
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			options := hostsdk.Options{Database: database}
			if database == "postgres" {
				options.Database = backendtest.StartPostgres(b).NewDatabase(b)
			}
			host := open(b, "python", options)
			must(host.Invoke(b.Context(), hostsdk.Request{Op: "echo"}))
			must(host.Start(b.Context(), hostsdk.Request{Op: "sleeper"}))
			pids := []int{os.Getpid(), neededTier(host).PID}
			for b.Loop() {
				time.Sleep(settle)
				before := cpuTime(pids...)
				time.Sleep(window)
				b.ReportMetric(100*(cpuTime(pids...)-before).Seconds()/window.Seconds(), "%-of-a-core")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
