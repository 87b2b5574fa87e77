package history

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
)

const linesAround = 3

var placeInTrace = regexp.MustCompile(`(?m)(?:^ +at (?:.* \()?|^)(server/[^\n:]+):(\d+)`)

// sourceOf returns the lines of the run's program around the place of its failure, or nil if the error names none.
func sourceOf(tx database.Tx, version string, failure *plugin.Error, masker secret.Masker) (*api.Source, error) {
	if failure == nil {
		return nil, nil
	}
	place := placeInTrace.FindStringSubmatch(failure.Message)
	if place == nil {
		return nil, nil
	}
	text, err := programs.GetFile(tx, version, place[1])
	lines := strings.Split(string(text), "\n")
	line, _ := strconv.Atoi(place[2])
	if err != nil || text == nil || line < 1 || line > len(lines) {
		return nil, err
	}
	source := &api.Source{File: place[1], Line: line, FirstLine: max(1, line-linesAround)}
	for _, text := range lines[source.FirstLine-1 : min(len(lines), line+linesAround)] {
		source.Lines = append(source.Lines, fmt.Sprintf("%.300s", masker.Text(strings.TrimSuffix(text, "\r"))))
	}
	return source, nil
}
