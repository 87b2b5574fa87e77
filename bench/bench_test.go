// Package bench measures records, durable runs and shared databases; see docs/performance.md.
package bench

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin/tiertest"
	"github.com/tierhost/tierhost/records/backendtest"
)

// pause is the time between calls, as when a person uses an app.
const pause = 75 * time.Millisecond

var binDir string

func TestMain(m *testing.M) {
	tiertest.Main(m, &binDir, "../cmd/tierhost", "../cmd/tierhost-tier-node", "../cmd/tierhost-tier-python")
}

func open(b *testing.B, language string, options hostsdk.Options) *hostsdk.Host {
	options.AppDir, options.DataDir, options.PluginDirs = cmp.Or(options.AppDir, "testdata/"+language), cmp.Or(options.DataDir, b.TempDir()), []string{binDir}
	host := must(hostsdk.Open(b.Context(), options))
	b.Cleanup(func() { _ = host.Close(context.Background()) })
	return must(host, host.Wait(b.Context()))
}

// eachDatabase runs a benchmark with the name of each kind of database.
func eachDatabase(b *testing.B, benchmark func(b *testing.B, database string)) {
	b.Run("sqlite", func(b *testing.B) { benchmark(b, "sqlite") })
	b.Run("postgres", func(b *testing.B) { benchmark(b, backendtest.StartPostgres(b).NewDatabase(b)) })
}

func neededTier(host *hostsdk.Host) hostsdk.Tier {
	tiers := host.Tiers()
	return tiers[slices.IndexFunc(tiers, func(tier hostsdk.Tier) bool { return tier.Needed })]
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
