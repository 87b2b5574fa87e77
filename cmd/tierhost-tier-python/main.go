// Command tierhost-tier-python is the plugin that runs Python ops. A host starts it.
package main

import (
	"github.com/tierhost/tierhost/plugin/worker"
	"github.com/tierhost/tierhost/tiers/python"
)

func main() { worker.Serve(&python.Language{}) }
