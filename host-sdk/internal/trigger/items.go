package trigger

import (
	"fmt"

	"github.com/tailscale/hujson"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/records/canon"
)

const maxAnswerDepth = 1000

// An item is one element of a polled list.
type item struct {
	id    string
	value []byte
}

// readItems returns the items of a poll's answer. withoutID reports the first that had to be left out.
func readItems(poll *app.Poll, answer egress.Answer) (items []item, withoutID, err error) {
	switch {
	case answer.Status/100 != 2:
		return nil, nil, fmt.Errorf("the service answered %d: %.200s", answer.Status, answer.Body)
	case answer.Truncated:
		return nil, nil, fmt.Errorf("the answer is over 1 MiB; have the template %q ask for fewer items", poll.Request.Name)
	case answer.Body == "" && answer.BodyBase64 == nil:
		return nil, nil, nil
	}
	var document hujson.Value
	text, err := canon.Normalize([]byte(answer.Body), maxAnswerDepth)
	if err == nil {
		document, err = hujson.Parse(text)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the answer, of the type %.70q, is not JSON: %w", answer.ContentType, err)
	}
	found := document.Find(poll.Items)
	if found != nil && found.Value.Kind() == 'n' { // Services that are written in Go often say null for an empty list.
		return nil, nil, nil
	}
	if found == nil || found.Value.Kind() != '[' {
		return nil, nil, fmt.Errorf(`the answer has no list at %q; correct "items" in the trigger. It begins: %.200s`, poll.Items, text)
	}
	for i, element := range found.Value.(*hujson.Array).Elements {
		id := element.Find(poll.ID)
		switch {
		case id != nil && (id.Value.Kind() == '"' || id.Value.Kind() == '0'):
			items = append(items, item{id.Value.(hujson.Literal).String(), element.Pack()})
		case withoutID == nil:
			withoutID = fmt.Errorf(`item %d has no string or number at %q; correct "id" in the trigger`, i+1, poll.ID)
		}
	}
	if len(items) == 0 {
		return nil, nil, withoutID
	}
	return items, withoutID, nil
}
