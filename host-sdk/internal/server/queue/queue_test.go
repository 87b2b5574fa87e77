package queue

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
)

// River's polling is turned off, so only an announcement can bring a job to its worker.
func TestJobsAreAnnouncedAndRiverStopsWhenIdle(t *testing.T) {
	backendtest.Each(t, func(t *testing.T, backend backendtest.Backend) {
		t.Parallel()
		db, worked := backend(t)(), make(chan string)
		q, err := New(db, hclog.NewNullLogger())
		if err != nil {
			t.Fatal(err)
		}
		q.config.FetchPollInterval = time.Hour
		app := q.ForApp(db, func(runID string) { worked <- runID })
		app.SetConcurrency(1)
		db.OnChange(func(database.Change) { app.Wake() })
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { q.Run(ctx) })
		defer running.Wait()
		defer stop()

		deadline := time.After(time.Minute)
		work := func(runID string) {
			err := db.Write(ctx, func(tx database.Tx) error {
				_, err := app.Insert(tx, runID)
				return err
			})
			select {
			case got := <-worked:
				if got != runID {
					t.Errorf("got %s; want %s", got, runID)
				}
			case <-deadline:
				t.Fatalf("%s was not worked: %v", runID, err)
			}
		}
		work("with River stopped")
		work("with River running")
		for q.started.Load() {
			select {
			case <-time.After(10 * time.Millisecond):
			case <-deadline:
				t.Fatal("River keeps running")
			}
		}
		work("with River stopped again")
	})
}
