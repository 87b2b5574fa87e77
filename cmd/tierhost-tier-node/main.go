// Command tierhost-tier-node is the plugin that runs Node ops. A host starts it.
package main

import (
	"github.com/tierhost/tierhost/plugin/worker"
	"github.com/tierhost/tierhost/tiers/node"
)

func main() { worker.Serve(&node.Language{}) }
