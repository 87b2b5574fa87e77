package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tierhost/tierhost/plugin"
)

// version returns the version that Go recorded from the module's tag or commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "v0.0.0-dev"
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of tierhost and of its tier protocol",
		Example: "  tierhost version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if c.json {
				return printJSON(map[string]any{
					"version":  version(),
					"protocol": plugin.ProtocolVersion,
					"go":       runtime.Version(),
					"platform": platform,
				})
			}
			say("tierhost %s (tier protocol %d, %s, %s)\n", version(), plugin.ProtocolVersion, runtime.Version(), platform)
			return nil
		},
	}
}
