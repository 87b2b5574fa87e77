package history

import (
	"maps"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	statsBuckets = 60
	// maxStatsRuns bounds the runs of each trigger that one answer is made from.
	maxStatsRuns = 100_000
)

// A sample holds the times of some runs, in milliseconds.
type sample struct {
	times    []int64
	failures int
}

func (s *sample) add(ending runs.Ending) {
	s.times = append(s.times, max(0, ending.FinishedAt-ending.CreatedAt))
	if ending.Status != runs.Completed && ending.Status != runs.Cancelled {
		s.failures++
	}
}

func (s *sample) tally() api.Tally {
	count := len(s.times)
	if count == 0 {
		return api.Tally{}
	}
	slices.Sort(s.times)
	percentile := func(p int) int64 { return s.times[(count*p+99)/100-1] }
	return api.Tally{Calls: count, Failures: s.failures, P50MS: percentile(50), P95MS: percentile(95)}
}

type opSamples struct {
	total   sample
	buckets [statsBuckets]sample
}

// Stats sums up the runs of all hosts that finished in the window which has now in its last bucket.
// keep is how many runs of each trigger are safe from pruning.
func (r *Recorder) Stats(now time.Time, window time.Duration, keep int) (api.Stats, error) {
	r.Flush()
	width := window.Milliseconds() / statsBuckets
	since := (now.UnixMilli()/width + 1 - statsBuckets) * width // Aligned, so that a run stays in its bucket.
	completeSince, limit := since, max(1, min(keep, maxStatsRuns))
	ops := map[string]*opSamples{}
	for _, trigger := range []string{runs.Sync, runs.Background} {
		count := 0
		err := runs.EachEnding(r.db.Direct(), trigger, since, limit, func(ending runs.Ending) {
			if ops[ending.Op] == nil {
				ops[ending.Op] = &opSamples{}
			}
			ops[ending.Op].total.add(ending)
			ops[ending.Op].buckets[min((ending.FinishedAt-since)/width, statsBuckets-1)].add(ending)
			if count++; count == limit {
				completeSince = max(completeSince, ending.FinishedAt)
			}
		})
		if err != nil {
			return api.Stats{}, err
		}
	}
	stats := api.Stats{
		Since: time.UnixMilli(since).UTC(), CompleteSince: time.UnixMilli(completeSince).UTC(), BucketMS: width, Ops: []api.OpStats{},
	}
	for _, name := range slices.Sorted(maps.Keys(ops)) {
		op := api.OpStats{Op: name, Total: ops[name].total.tally()}
		for _, bucket := range ops[name].buckets {
			op.Buckets = append(op.Buckets, bucket.tally())
		}
		stats.Ops = append(stats.Ops, op)
	}
	return stats, nil
}
