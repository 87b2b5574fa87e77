package main

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	nodetypes "github.com/tierhost/tierhost/tiers/node/types"
	pythontypes "github.com/tierhost/tierhost/tiers/python/types"
)

func (c *cli) typesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "types",
		Short:   "Write the types of ctx, and of each op's input and result, into the app's folder",
		Example: "  tierhost types",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			options, err := c.options.Locate()
			if err != nil {
				return err
			}
			names, err := writeTypes(options)
			if err != nil {
				return err
			}
			if c.json {
				return printJSON(map[string]any{"dir": options.AppDir, "files": names})
			}
			say("Wrote in %s:\n%s", options.AppDir, indent("  ", strings.Join(names, "\n")))
			return nil
		},
	}
}

// writeTypes writes the files for the app's languages and for its pages, and returns their names.
func writeTypes(options hostsdk.Options) ([]string, error) {
	types, err := hostsdk.Types(options)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"tierhost-client.d.ts": types.Client}
	if types.Node != nil {
		files["tierhost.d.ts"], files["tierhost-ops.d.ts"] = nodetypes.Declarations, types.Node
	}
	if types.Python != nil {
		files["tierhost.pyi"], files["tierhost_ops.pyi"] = pythontypes.Stub, types.Python
	}
	for name, text := range files {
		if err := renameio.WriteFile(filepath.Join(options.AppDir, name), text, 0o644); err != nil {
			return nil, usageError("cannot write the types: %v", err)
		}
	}
	return slices.Sorted(maps.Keys(files)), nil
}
