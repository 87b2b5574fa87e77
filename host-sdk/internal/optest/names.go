package optest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"

	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
)

// names holds the values that a case has named with "as". It is safe for concurrent use.
type names struct {
	mu     sync.Mutex
	values map[string]hujson.Value
}

func (n *names) set(name string, value []byte) error {
	if name == "" {
		return nil
	}
	if strings.Contains(name, "/") {
		return fmt.Errorf(`"as" is %.70q, but a name cannot have a slash`, name)
	}
	parsed, err := hujson.Parse(value)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.values == nil {
		n.values = map[string]hujson.Value{}
	}
	n.values[name] = parsed
	return err
}

// fillIn returns a value with each {"$from": "name/pointer"} in it replaced.
func (n *names) fillIn(text json.RawMessage) (json.RawMessage, error) {
	if !bytes.Contains(text, []byte(`"$from"`)) {
		return text, nil
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, err
	}
	var references []*hujson.Value
	for value := range root.All() {
		if object, isObject := value.Value.(*hujson.Object); isObject && len(object.Members) == 1 && value.Find("/$from") != nil {
			references = append(references, value)
		}
	}
	for _, value := range references {
		if value.Value, err = n.find(value.Find("/$from")); err != nil {
			return nil, err
		}
	}
	return root.Pack(), nil
}

func (n *names) find(reference *hujson.Value) (hujson.ValueTrimmed, error) {
	if reference.Value.Kind() != '"' {
		return nil, fmt.Errorf(`$from takes a name and a JSON pointer, such as "made/id", not %.70s`, reference.Pack())
	}
	text := reference.Value.(hujson.Literal).String()
	name, _, _ := strings.Cut(text, "/")
	n.mu.Lock()
	defer n.mu.Unlock()
	named, isKnown := n.values[name]
	switch found := named.Find(text[len(name):]); {
	case len(n.values) == 0:
		return nil, fmt.Errorf(`$from %.70q: nothing before it has a name; give an earlier call "as": %.70q`, text, name)
	case !isKnown:
		return nil, fmt.Errorf(`$from %.70q: nothing before it is named %.70q; %s`,
			text, name, userfile.Suggest(name, slices.Collect(maps.Keys(n.values))))
	case found == nil:
		return nil, fmt.Errorf("$from %.70q: there is nothing at that pointer in %.1000s", text, named.Pack())
	default:
		return found.Clone().Value, nil
	}
}

// fillInCall fills in all of a call's values. A recorded call is left alone, since its data could have such a key.
func (n *names) fillInCall(c Call) (_ Call, err error) {
	if c.HostCalls != nil {
		return c, nil
	}
	values := []*json.RawMessage{&c.Input, &c.Result}
	for i := range c.Signals {
		values = append(values, &c.Signals[i].Payload)
	}
	if c.Error != nil {
		values = append(values, &c.Error.Data)
	}
	for _, value := range values {
		if *value, err = n.fillIn(*value); err != nil {
			return c, err
		}
	}
	return c, nil
}
