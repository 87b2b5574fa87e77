package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

// An app is testdata/app on one host, with its door.
type app struct {
	*testing.B
	host     *hostsdk.Host
	door     string
	liveRuns atomic.Int64
}

func openApp(b *testing.B, database string) *app {
	a := &app{B: b}
	a.host = open(b, "app", hostsdk.Options{Database: database, OnRun: func(run hostsdk.Run) {
		if run.Op == "get" {
			a.liveRuns.Add(1)
		}
	}})
	server := httptest.NewServer(a.host.Door(hostsdk.DoorOptions{}))
	b.Cleanup(server.Close)
	a.door = server.URL
	b.ReportMetric(0, "ns/op")
	return a
}

func (a *app) post(op, input, accept string) io.ReadCloser {
	request := must(http.NewRequestWithContext(a.Context(), "POST", a.door+"/_terminus/server/"+op, strings.NewReader(`{"input":`+input+`}`)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {accept}}
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	if response.StatusCode != http.StatusOK {
		panic(string(must(io.ReadAll(response.Body))))
	}
	return response.Body
}

func (a *app) call(op, input string) string {
	body := a.post(op, input, "*/*")
	defer body.Close()
	var answer struct{ Result json.RawMessage }
	must(0, json.Unmarshal(must(io.ReadAll(body)), &answer))
	return string(answer.Result)
}

// watch returns a function that waits for the watched record to have a value.
func (a *app) watch() (await func(value int)) {
	events := bufio.NewScanner(a.post("get", "null", "text/event-stream"))
	events.Scan()
	return func(value int) {
		for events.Text() != fmt.Sprintf(`data: {"result":%d}`, value) {
			if !events.Scan() {
				panic(events.Err())
			}
		}
	}
}

// BenchmarkHotRecords has 8 callers move units among 3 records. A call that fails ends it. Run it once.
func BenchmarkHotRecords(b *testing.B) {
	const callers, calls = 8, 150
	eachDatabase(b, func(b *testing.B, database string) {
		a, attempts := openApp(b, database), make([]int, callers*calls)
		for b.Loop() {
			var calling sync.WaitGroup
			for caller := range callers {
				calling.Go(func() {
					for n := range calls {
						from := rand.IntN(3)
						attempts[caller*calls+n] = must(strconv.Atoi(a.call("transfer", fmt.Sprintf("[%d, %d]", from, (from+1+rand.IntN(2))%3))))
					}
				})
			}
			calling.Wait()
		}
		if total := a.call("total", "null"); total != "0" {
			b.Fatalf("the total is %s", total)
		}
		sum := 0
		for _, count := range attempts {
			sum += count
		}
		b.ReportMetric(float64(b.N*len(attempts))/b.Elapsed().Seconds(), "transactions/s")
		b.ReportMetric(float64(sum)/float64(len(attempts)), "mean-attempts")
		b.ReportMetric(float64(slices.Max(attempts)), "most-attempts")
	})
}

// BenchmarkLiveDelay times a write from its request until a watcher has it. On PostgreSQL the watcher is on another host.
func BenchmarkLiveDelay(b *testing.B) {
	eachDatabase(b, func(b *testing.B, database string) {
		writer := openApp(b, database)
		reader := writer
		if database != "sqlite" {
			reader = openApp(b, database)
		}
		await := reader.watch()
		var calls, delays []float64
		for n := 0; b.Loop(); n++ {
			time.Sleep(pause)
			start := time.Now()
			writer.call("put", fmt.Sprintf(`["other", %d]`, n))
			calls = append(calls, millis(time.Since(start)))
			time.Sleep(pause)
			start = time.Now()
			writer.call("put", fmt.Sprintf(`["watched", %d]`, n))
			await(n)
			delays = append(delays, millis(time.Since(start)))
		}
		b.ReportMetric(median(calls), "paced-call-ms")
		b.ReportMetric(median(delays), "write-to-watcher-ms")
	})
}

// BenchmarkLiveWatchers has 1,000 connections watch one result, while as many unrelated writes are made as changes.
func BenchmarkLiveWatchers(b *testing.B) {
	eachDatabase(b, func(b *testing.B, database string) {
		a := openApp(b, database)
		var watchers []func(int)
		for range 1000 {
			watchers = append(watchers, a.watch())
		}
		b.Logf("joining took %d runs", a.liveRuns.Swap(0))
		var delays []float64
		var unrelatedRuns, runs int64
		for n := 0; b.Loop(); n++ {
			a.call("put", fmt.Sprintf(`["other", %d]`, n))
			time.Sleep(pause)
			unrelatedRuns += a.liveRuns.Swap(0)
			start := time.Now()
			a.call("put", fmt.Sprintf(`["watched", %d]`, n))
			for _, await := range watchers {
				await(n)
			}
			delays = append(delays, millis(time.Since(start)))
			runs += a.liveRuns.Swap(0)
		}
		b.ReportMetric(float64(runs)/float64(b.N), "runs/change")
		b.ReportMetric(float64(unrelatedRuns)/float64(b.N), "runs/unrelated-write")
		b.ReportMetric(median(delays), "until-all-have-it-ms")
	})
}
