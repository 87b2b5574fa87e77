package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A footprint counts what a leak would add to.
type footprint struct{ goroutines, descriptors, tierDescriptors, processes int }

var goroutinesMetric = regexp.MustCompile(`\ngo_goroutines (\d+)`)

// descriptors leaves out the database's: its pool grows, up to a bound, with the most callers that it has seen.
func descriptors(pid int) int {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return len(slices.DeleteFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return strings.Contains(target, "tierhost.db")
	}))
}

// footprint takes the median of several looks, because the request that counts uses a varying number of goroutines itself.
func (s *site) footprint() footprint {
	var goroutines, open []int
	for range 15 {
		count, _ := strconv.Atoi(goroutinesMetric.FindStringSubmatch(s.admin("GET", "/metrics"))[1])
		goroutines, open = append(goroutines, count), append(open, descriptors(s.PID))
		time.Sleep(3 * time.Millisecond)
	}
	median := func(looks []int) int { slices.Sort(looks); return looks[len(looks)/2] }
	return footprint{median(goroutines), median(open), descriptors(s.tierPID()), len(s.processes())}
}

// restingFootprint waits until the pool is at its configured size, and the footprint no longer changes.
func (s *site) restingFootprint() (rest footprint) {
	same, processes := 0, 1+4 // The tier and its workers.
	if tiers := s.admin("GET", "/api/tiers"); strings.Contains(tiers, `"mode":"fork"`) {
		processes++
	} else if strings.Contains(tiers, `"mode":"rewind"`) {
		processes += 3 // The fork server, one worker to rewind, and its twin.
	}
	rests := eventually(func() bool {
		now := s.footprint()
		if same++; now != rest || now.processes != processes {
			rest, same = now, 0
		}
		return same == 15
	})
	if !rests {
		s.Fatalf("the host does not rest with %d processes; it was last at %+v", processes, rest)
	}
	return rest
}

func (s *site) expectFootprint(want footprint) {
	s.Helper()
	var got footprint
	if !eventually(func() bool { got = s.footprint(); return got == want }) {
		s.Errorf("the footprint is %+v, and was %+v", got, want)
	}
}
