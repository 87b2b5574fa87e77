package userfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the valid name that name is most likely a misspelling of, or "".
func Nearest(name string, valid []string) string {
	if len(name) > 200 {
		return ""
	}
	nearest, bestDistance := "", max(2, len(name)/3)+1
	for _, candidate := range valid {
		a, b := strings.ToLower(name), strings.ToLower(candidate)
		distance := levenshtein.Distance(a, b, nil)
		if len(a) > 3 && (strings.HasPrefix(b, a) || strings.HasPrefix(a, b)) {
			distance = min(distance, 2)
		}
		if distance < bestDistance {
			nearest, bestDistance = candidate, distance
		}
	}
	return nearest
}

// Suggest returns advice on how to fix a name that is not among the valid ones.
func Suggest(name string, valid []string) string {
	const maxListed = 20
	valid = slices.Sorted(slices.Values(valid))
	switch nearest := Nearest(name, valid); {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(valid) == 0:
		return "there are none"
	case len(valid) > maxListed:
		valid = append(valid[:maxListed], "...")
	}
	return "choose from " + strings.Join(valid, ", ")
}
