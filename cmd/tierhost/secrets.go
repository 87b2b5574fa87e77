package main

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
)

const maxSecretInput = 1 << 20

func (c *cli) secretsCommand() *cobra.Command {
	list := c.adminCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the names of the secrets",
		Example: "  tierhost secrets list",
		Args:    cobra.ExactArgs(0),
	}, func(ctx context.Context, admin *client.Client, _ []string) error {
		list, err := admin.Secrets(ctx)
		if list.Problem != "" {
			defer note("They cannot be read: %s.\n", list.Problem)
		}
		return show(c, list, err, func(list api.SecretList) { say("%s", indent("", strings.Join(list.Secrets, "\n"))) })
	})
	remove := c.adminCommand(&cobra.Command{
		Use:     "rm NAME",
		Short:   "Remove a secret",
		Example: "  tierhost secrets rm HOOK_SECRET",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, admin *client.Client, args []string) error {
		err := admin.DeleteSecret(ctx, args[0])
		return c.confirm(err, "Removed %s.\n", args[0])
	})
	return groupCommand("secrets", "List, set and remove secrets", c.setSecretCommand(), list, remove)
}

func (c *cli) setSecretCommand() *cobra.Command {
	return c.adminCommand(&cobra.Command{
		PreRun:  func(*cobra.Command, []string) { c.addsApp = true }, // A first deploy may need the secret.
		Use:     "set NAME",
		Short:   "Store a secret, read from standard input or a hidden prompt",
		Example: "  tierhost secrets set HOOK_SECRET < secret.txt",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.Contains(args[0], "=") {
				return usageError("give only the secret's name; " +
					"its value is read from standard input or a prompt, as arguments can be seen by others")
			}
			return nil
		},
	}, func(ctx context.Context, admin *client.Client, args []string) error {
		value, err := readSecret("Value")
		if err != nil {
			return err
		}
		err = admin.SetSecret(ctx, args[0], api.SetSecretRequest{Value: value})
		return c.confirm(err, "Set %s.\n", args[0])
	})
}

// readSecret removes the final newline that echo and editors add.
func readSecret(what string) (string, error) {
	var value []byte
	var err error
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		note("%s (hidden): ", what)
		value, err = term.ReadPassword(stdin)
		note("\n")
	} else {
		// PowerShell begins what it pipes with a byte order mark.
		text := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop))
		value, err = io.ReadAll(io.LimitReader(text, maxSecretInput))
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(value), "\n"), "\r"), err
}
