package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"

	"github.com/tierhost/tierhost/host-sdk/internal/base/duration"
)

// The library parses a line. This file corrects where it differs from crontab(5), and from our own durations.

const (
	dayField, weekdayField, fieldCount = 2, 4, 5
	// starBit is the library's mark of a day field that leaves the choice of days to the other one.
	starBit = 1 << 63
	sunday  = 7
)

var (
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// toSunday matches Sunday alone, or a range that ends on it, with an optional step.
	toSunday = regexp.MustCompile(`^(?:(\w+)-)?(0?7|sun)(?:/([1-9]\d?))?$`)
)

func parseLine(line string) (robfig.Schedule, error) {
	// An interval keeps its case, since 1M may be meant as a month.
	if words := strings.Fields(line); len(words) > 0 && strings.EqualFold(words[0], "@every") {
		return parseInterval(strings.Join(words[1:], " "))
	}
	fields := strings.Fields(strings.ToLower(line))
	if len(fields) != fieldCount {
		return robfig.ParseStandard(strings.Join(fields, " "))
	}
	items := strings.Split(fields[weekdayField], ",")
	for i, item := range items {
		items[i] = sundayAsZero(item)
	}
	fields[weekdayField] = strings.Join(items, ",")
	parsed, err := robfig.ParseStandard(strings.Join(fields, " "))
	if err != nil && strings.Contains(err.Error(), "above maximum (6)") {
		return nil, errors.New("a weekday must be from 0 to 7, where both are Sunday")
	}
	// A day must match both day fields if either begins with a star, as */2 does. Otherwise one is enough.
	if spec, ok := parsed.(*robfig.SpecSchedule); ok && (fields[dayField][0] == '*' || fields[weekdayField][0] == '*') {
		spec.Dom |= starBit
	}
	return parsed, err
}

// sundayAsZero rewrites an item of the weekday field that has Sunday as the week's last day.
func sundayAsZero(item string) string {
	match := toSunday.FindStringSubmatch(item)
	if match == nil {
		return item
	}
	from, end := match[1], match[2]
	first, err := strconv.Atoi(from)
	if err != nil {
		first = slices.Index(weekdays, from)
	}
	switch {
	case end == "sun" && (from == "" || first == 0):
		return item
	case from == "":
		return "0"
	case first < 0 || first > sunday:
		return item // The library names the fault.
	}
	step, _ := strconv.Atoi(match[3])
	var days []string
	for day := first; day <= sunday; day += max(step, 1) {
		days = append(days, strconv.Itoa(day%sunday))
	}
	return strings.Join(days, ",")
}

// parseInterval takes Go's durations as well as ours. The library rounds an interval to whole seconds, and at least one.
func parseInterval(text string) (robfig.Schedule, error) {
	interval, ok := duration.ParseText(text)
	if !ok {
		var err error
		if interval, err = time.ParseDuration(text); err != nil {
			return nil, fmt.Errorf(`%.40q is not an interval such as "90s", "1h30m" or "1d"`, text)
		}
	}
	if interval <= 0 {
		return nil, errors.New("the interval must be longer than zero")
	}
	return robfig.Every(interval), nil
}
