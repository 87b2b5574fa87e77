package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
)

func describeUsage(run api.Run) string {
	text := fmt.Sprintf("%d input and %d output tokens", run.Usage.InputTokens, run.Usage.OutputTokens)
	budget := cmp.Or(run.Budget, &api.Budget{})
	if budget.Tokens > 0 {
		text += fmt.Sprintf(", of %d in all", budget.Tokens)
	}
	if budget.OutputTokens > 0 {
		text += fmt.Sprintf(", of %d for output", budget.OutputTokens)
	}
	return text
}

// printConversation indents all that a model or a tool has said, so that none of it passes for a line of the command's own.
func printConversation(calls []api.ModelCall) {
	if len(calls) > 0 {
		say("\nConversation:\n")
	}
	quote := func(speaker, text string) {
		say("  %s:\n%s", oneLine(speaker), indent("    | ", fmt.Sprintf("%.2000s", text)))
	}
	for _, call := range calls {
		for _, message := range call.Messages {
			quote(strings.TrimSpace(message.Role+" "+message.Tool), message.Text)
		}
		if text := cmp.Or(call.Error, call.Blob, call.Text); text != "" || call.State != "answered" {
			quote(fmt.Sprintf("%s (%s)", call.Model, call.State), text)
		}
		for _, asked := range call.ToolCalls {
			quote(fmt.Sprintf("%s calls %.70s", call.Model, asked.Name), asked.Arguments)
		}
	}
}
