// Package cron parses schedules and computes when they are due.
package cron

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // For machines that have no zone files.

	robfig "github.com/robfig/cron/v3"
)

// everyHour is the bit set of an hour field that matches all 24 hours.
const everyHour = 1<<24 - 1

// A Schedule is a cron line in a time zone.
type Schedule struct {
	line robfig.Schedule
	// wallZone is set if line works on the wall-clock time of that zone, represented as UTC.
	wallZone *time.Location
}

// LoadZone returns the time zone with an IANA name. An empty name means UTC.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%.70q is not a time zone", name)
	}
	return zone, nil
}

// Parse accepts five cron fields, or a descriptor such as "@daily" or "@every 90s".
func Parse(line string, zone *time.Location) (*Schedule, error) {
	if strings.Contains(line, "TZ=") {
		return nil, errors.New(`the zone belongs in "tz"`)
	}
	parsed, err := parseLine(line)
	if err != nil {
		return nil, err
	}
	s := &Schedule{line: parsed}
	if fields, ok := parsed.(*robfig.SpecSchedule); ok {
		// For fixed hours, the library would skip a time that daylight saving omits, and fire twice at one it repeats.
		fields.Location = zone
		if fields.Hour&everyHour != everyHour {
			fields.Location, s.wallZone = time.UTC, zone
		}
	}
	if s.Next(time.Now()).IsZero() {
		return nil, errors.New("no such day comes")
	}
	return s, nil
}

// Next returns the first due time after a moment. A fixed time of day is due exactly once each day:
// if the clocks skip it, when they change, and if they repeat it, at its first occurrence.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.wallZone == nil {
		return s.line.Next(after)
	}
	for wall := s.line.Next(wallClock(after.In(s.wallZone))); !wall.IsZero(); wall = s.line.Next(wall) {
		if slot := firstOccurrence(wall, s.wallZone); slot.After(after) {
			return slot
		}
	}
	return time.Time{}
}

func wallClock(moment time.Time) time.Time {
	_, offset := moment.Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstOccurrence returns the first moment at which the zone's clocks show wall or later.
// It does without Time.ZoneBounds, which ends a leap year a day early.
func firstOccurrence(wall time.Time, zone *time.Location) time.Time {
	underOffsetAt := func(moment time.Time) time.Time {
		_, offset := moment.In(zone).Zone()
		return wall.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	before, after := underOffsetAt(wall.Add(-24*time.Hour)), underOffsetAt(wall.Add(24*time.Hour))
	for _, moment := range []time.Time{before, after} {
		if wallClock(moment).Equal(wall) {
			return moment
		}
	}
	// The clocks skip it, at some second between the two.
	later := func(seconds int) time.Time { return after.Add(time.Duration(seconds) * time.Second) }
	return later(sort.Search(int(before.Sub(after).Seconds()), func(i int) bool { return wallClock(later(i)).After(wall) }))
}
