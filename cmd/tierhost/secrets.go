package main

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const maxSecretInput = 1 << 20

func (c *cli) secretsCommand() *cobra.Command {
	path := func(name string) string { return "/api/secrets/" + url.PathEscape(name) }
	set := c.apiCommand("set NAME", "Store a secret, read from standard input or a hidden prompt", "tierhost secrets set HOOK_SECRET < secret.txt", 1,
		func(_ context.Context, call api, args []string) error {
			value, err := readSecret()
			if err != nil {
				return err
			}
			return show(c, call, http.MethodPut, path(args[0]), map[string]string{"value": value}, func(any) { say("Set %s.\n", args[0]) })
		})
	set.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || strings.Contains(args[0], "=") {
			return usageError("give only the secret's name; its value is read from standard input or a prompt, as arguments can be seen by others")
		}
		return nil
	}
	return groupCommand("secrets", "List, set and remove secrets", set,
		c.apiCommand("list", "List the names of the secrets", "tierhost secrets list", 0, func(_ context.Context, call api, _ []string) error {
			return show(c, call, http.MethodGet, "/api/secrets", nil, func(answer struct{ Secrets []string }) {
				say("%s", indent("", strings.Join(answer.Secrets, "\n")))
			})
		}),
		c.apiCommand("rm NAME", "Remove a secret", "tierhost secrets rm HOOK_SECRET", 1, func(_ context.Context, call api, args []string) error {
			return show(c, call, http.MethodDelete, path(args[0]), nil, func(any) { say("Removed %s.\n", args[0]) })
		}))
}

// readSecret drops the one line end that echo and editors add.
func readSecret() (string, error) {
	var value []byte
	var err error
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		note("Value (hidden): ")
		value, err = term.ReadPassword(stdin)
		note("\n")
	} else {
		value, err = io.ReadAll(io.LimitReader(decoded(os.Stdin), maxSecretInput))
	}
	if err == nil && !utf8.Valid(value) {
		err = usageError("the value is not UTF-8 text; store it as base64")
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(value), "\n"), "\r"), err
}
