package app

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app/trigger"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/records/secrets"
)

// SystemMember is the app's own.
const SystemMember = "system"

// MemberName matches the name of a member.
var MemberName = regexp.MustCompile(`^[A-Za-z0-9._@-]{1,64}$`)

// A Schedule starts an op at set times.
type Schedule struct {
	*trigger.Schedule
	Name       string // Changes with any of its settings.
	Text       string // For people.
	Op, Member string
}

// A Webhook starts an op when a sender posts to it.
type Webhook struct {
	Scheme string // May be empty if Secret is.
	Secret string // A name; empty for none.
	Member string
}

// Concurrency bounds the unfinished background runs of an op.
type Concurrency struct {
	Limit int    // 0 for no bound.
	Key   string // The field of the input whose values each have the limit; empty for one limit.
	Skip  bool   // Whether a run past the limit is dropped, not queued.
}

func (m *Manifest) readTrigger(name string, op *Op, declared node) {
	if !declared.is("{", "an object") {
		return
	}
	fields := declared.fields("schedule", "tz", "event", "webhook", "member")
	member := cmp.Or(fields["member"].string(), SystemMember)
	if !MemberName.MatchString(member) {
		fields["member"].fail(fmt.Sprintf("%.70q cannot name a member", member), "use 1 to 64 letters, digits and ._@-")
	}
	kinds := slices.DeleteFunc([]string{"schedule", "event", "webhook"}, func(kind string) bool { return fields[kind].value == nil })
	if len(kinds) != 1 {
		declared.fail(declared.path+" is not one kind of trigger", `give it just one of "schedule", "event" and "webhook"`)
		return
	}
	switch value := fields[kinds[0]]; kinds[0] {
	case "schedule":
		m.readSchedule(Schedule{Op: name, Member: member}, value, fields["tz"])
		if err := op.Input.Check("input", []byte("{}")); err != nil {
			value.fail("a scheduled run's input is {}, which the op's input_schema refuses", "let the schema take {}")
		}
	case "event":
		if !value.is(`"`, "a string") {
			return
		}
		if checkName(value, value.string()); !slices.Contains(m.Listeners[value.string()], name) {
			m.Listeners[value.string()] = append(m.Listeners[value.string()], name)
		}
		if fields["member"].value != nil {
			fields["member"].warn("an event's runs are the emitting member's", "remove member")
		}
		m.uses(parity.Events, value)
	case "webhook":
		if op.Webhook != nil {
			value.fail("an op has only one webhook", "give the other an op of its own")
		}
		if op.Webhook, op.BackgroundOnly = readWebhook(value, member), true; op.Webhook.Secret != "" {
			m.Secrets[op.Webhook.Secret] = value.line()
		}
	}
}

func (m *Manifest) readSchedule(s Schedule, line, tz node) {
	zone, err := trigger.LoadZone(tz.string())
	if err != nil {
		tz.fail(err.Error(), `give an IANA name, such as "Europe/Paris"`)
		return
	}
	if !line.is(`"`, "a string") {
		return
	}
	if s.Schedule, err = trigger.ParseSchedule(line.string(), zone); err != nil {
		line.fail(fmt.Sprintf("the schedule %.70q is refused: %.200v", line.string(), err), `give minute, hour, day, month and weekday, such as "*/5 * * * *"`)
		return
	}
	s.Name = fmt.Sprintf("%s %q %s %s", s.Op, line.string(), zone, s.Member)
	s.Text = fmt.Sprintf("%s (%s)", line.string(), zone)
	m.Schedules[s.Name] = s
}

func readWebhook(declared node, member string) *Webhook {
	fields := declared.fields("scheme", "secret")
	hook := &Webhook{Scheme: fields["scheme"].string(), Secret: fields["secret"].string(), Member: member}
	if schemes := slices.Collect(maps.Keys(trigger.Schemes)); (fields["scheme"].value != nil || hook.Secret != "") && !slices.Contains(schemes, hook.Scheme) {
		fields["scheme"].fail(fmt.Sprintf("%.70q is not a signing scheme", hook.Scheme), userfile.Suggest(hook.Scheme, schemes))
	}
	// What is there is not repeated, as it may be the secret itself.
	if fields["secret"].value != nil && !secrets.Name.MatchString(hook.Secret) {
		fields["secret"].fail(fields["secret"].path+" is not the name of a secret", "give a name such as HOOK_SECRET, and set its value with `tierhost secrets set`")
	}
	return hook
}

func readConcurrency(declared node) (c Concurrency) {
	if !declared.is("{", "an object") {
		return c
	}
	fields := declared.fields("limit", "key", "on_conflict")
	c.Limit, c.Key = int(max(1, fields["limit"].positive())), fields["key"].string()
	c.Skip = fields["on_conflict"].oneOf("queue", "skip") == "skip"
	return c
}
