// Package trigger knows when a schedule is due, and whether a webhook is genuine.
package trigger

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // For machines that have no zone files.

	"github.com/robfig/cron/v3"
)

const everyHour = 1<<24 - 1

// A Schedule is a cron line in a time zone.
type Schedule struct {
	line cron.Schedule
	// wallZone is set if line counts wall-clock time, written as UTC.
	wallZone *time.Location
}

// LoadZone takes an IANA name. The default is UTC.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%.70q is not a time zone", name)
	}
	return zone, nil
}

// ParseSchedule takes five cron fields, or a descriptor such as "@daily" or "@every 90s".
func ParseSchedule(line string, zone *time.Location) (*Schedule, error) {
	if strings.Contains(line, "TZ=") {
		return nil, errors.New(`the zone belongs in "tz"`)
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(line))
	if err != nil {
		return nil, err
	}
	s := &Schedule{line: parsed}
	if fields, ok := parsed.(*cron.SpecSchedule); ok {
		// The library would skip a set hour that daylight saving leaves out, and repeat one that it repeats.
		if fields.Location = zone; fields.Hour&everyHour != everyHour {
			fields.Location, s.wallZone = time.UTC, zone
		}
	}
	if s.Next(time.Now()).IsZero() {
		return nil, errors.New("no such day comes")
	}
	return s, nil
}

// Next gives the first slot after a moment. A set time of day comes once each
// day: when the clocks jump over it, as they jump; when they repeat it, the first time.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.wallZone == nil {
		return s.line.Next(after)
	}
	for wall := s.line.Next(wallClock(after.In(s.wallZone))); !wall.IsZero(); wall = s.line.Next(wall) {
		if slot := firstShowing(wall, s.wallZone); slot.After(after) {
			return slot
		}
	}
	return time.Time{}
}

func wallClock(moment time.Time) time.Time {
	_, offset := moment.Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstShowing finds the first moment at which the zone's clocks show wall or later.
func firstShowing(wall time.Time, zone *time.Location) time.Time {
	for moment := wall.Add(-24 * time.Hour).In(zone); ; {
		reached := moment.Add(max(0, wall.Sub(wallClock(moment))))
		_, change := moment.ZoneBounds()
		if change.IsZero() || reached.Before(change) {
			return reached
		}
		moment = change
	}
}
