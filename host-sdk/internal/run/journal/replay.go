package journal

import (
	"encoding/json"
	"fmt"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

// A replay usually reaches the stored entries in their order. So an answer carries those that come next, and the
// harness uses them without asking for as long as they match. Its next call lists the ones that it has used.

const (
	// A batch grows while the harness uses it up, so that an op whose order varies is not sent much in vain.
	minBatch, maxBatch = 8, 1000
	batchGrowth        = 8
	maxBatchBytes      = 256 << 10
)

var callsByKind = map[string]string{runs.Step: "step_begin", runs.Sleep: "sleep", runs.Wait: "wait", runs.Job: "jobs_wait", runs.Ask: "ask"}

// noteReplayed counts the entries that the harness has answered by itself as reached, and returns their number.
// A call that failed is followed by the same list, so it ignores those that are reached already.
func (j *Journal) noteReplayed(list []byte) (int, error) {
	var replayed []struct {
		Seq     int
		Options json.RawMessage // Only for a step with an undo.
	}
	if err := json.Unmarshal(list, &replayed); err != nil {
		return 0, errcode.BadRequest("replayed is refused: %v", err)
	}
	for _, used := range replayed {
		if used.Seq < 1 || used.Seq > len(j.stored) {
			return 0, errcode.BadRequest("replayed names the entry %d, which is not stored", used.Seq)
		}
		entry := j.stored[used.Seq-1]
		if !j.isUnreached(entry) {
			continue
		}
		j.occurrences[runs.Place{Kind: entry.Kind, Name: entry.Name}]++
		j.countUnreached(entry, -1)
		if needsUndo(entry) {
			// The options were accepted when the step ran. If they are not now, the undo gets one attempt.
			j.policies[entry.Seq], _ = readPolicy(jsonobject.Object(used.Options))
		}
	}
	return len(replayed), nil
}

// nextBatch returns, as the items of a JSON array, the finished entries that the replay should reach next.
func (j *Journal) nextBatch(usedOfLast int) (items []byte) {
	if j.undoing.Load() || j.mustStopEarly() {
		return nil
	}
	for j.firstUnreached < len(j.stored) && !j.isUnreached(j.stored[j.firstUnreached]) {
		j.firstUnreached++
	}
	size, count := min(max(usedOfLast*batchGrowth, minBatch), maxBatch), 0
	for _, entry := range j.stored[j.firstUnreached:] {
		if !j.isUnreached(entry) {
			continue
		}
		if !entry.Status.Finished() || count == size || len(items)+len(entry.Value) > maxBatchBytes {
			break
		}
		if count++; count > 1 {
			items = append(items, ',')
		}
		items = fmt.Appendf(items, `{"behind":%t,"call":"%s","seq":%d,`, count < j.unreached, callsByKind[entry.Kind], entry.Seq)
		if entry.Kind != runs.Sleep {
			items = append(canon.AppendString(append(items, `"name":`...), entry.Name), ',')
		}
		items = append(items, j.answer(entry)[1:]...)
	}
	return items
}
