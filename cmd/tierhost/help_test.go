package main

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if !strings.Contains(command.Example, command.CommandPath()) || command.Short == "" {
			t.Errorf("%s has the example %q", command.CommandPath(), command.Example)
		}
		for _, member := range command.Commands() {
			visit(member)
		}
	}
	visit(new(cli).rootCommand())
}

func TestWatchRunsTheCasesAgain(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "python", "def op(input, ctx): return 1")
	watch := s.command("test", "--watch")
	stdout, err := watch.StdoutPipe()
	check(t, errors.Join(err, watch.Start()))
	defer stop(watch)
	rounds := bufio.NewScanner(stdout)
	await := func(prefix string) {
		for rounds.Scan() && !strings.HasPrefix(rounds.Text(), prefix) {
			t.Log(rounds.Text())
		}
		s.expect(rounds.Text(), prefix)
	}
	await(`{"failed":0,"passed":1,`)
	s.write("tests/two.json", `{"calls": [{"op": "op", "result": 2}]}`)
	await(`{"failed":1,"passed":1,`)
	s.write("server/main.py", "def op(input, ctx): return 2")
	await(`{"failed":0,"passed":2,`)
}
