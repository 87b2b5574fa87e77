package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
)

type storedRecord struct {
	ID      string
	Version int64
	Data    json.RawMessage
}

// recordPlace holds the flags that say whose records are meant.
type recordPlace struct{ scope, member string }

func (p *recordPlace) query(collection string, more ...string) string {
	query := url.Values{"scope": {p.scope}, "member": {p.member}, "collection": {collection}}
	for pair := range slices.Chunk(more, 2) {
		query.Set(pair[0], pair[1])
	}
	return "?" + query.Encode()
}

func (c *cli) recordsCommand() *cobra.Command {
	place := &recordPlace{}
	var version int64
	var put, remove *cobra.Command
	condition := func(command *cobra.Command) *int64 {
		if command.Flags().Changed("version") {
			return &version
		}
		return nil
	}
	get := c.apiCommand("get COLLECTION ID", "Print a record's data", "tierhost records get notes first --member ada", 2, func(_ context.Context, call api, args []string) error {
		return show(c, call, http.MethodGet, "/api/record"+place.query(args[0], "id", args[1]), nil, func(record storedRecord) {
			note("version %d\n", record.Version)
			say("%s\n", record.Data)
		})
	})
	put = c.apiCommand("put COLLECTION ID JSON|@FILE|-", "Store a record", `tierhost records put notes first '{"text": "Hello"}' --version 0`, 3,
		func(_ context.Context, call api, args []string) error {
			data, err := readInput(args[2])
			if err != nil {
				return err
			}
			return show(c, call, http.MethodPut, "/api/record"+place.query(args[0], "id", args[1]), map[string]any{"data": json.RawMessage(data), "version": condition(put)},
				func(record storedRecord) { say("Stored as version %d.\n", record.Version) })
		})
	remove = c.apiCommand("delete COLLECTION ID", "Delete a record", "tierhost records delete notes first", 2, func(_ context.Context, call api, args []string) error {
		return show(c, call, http.MethodDelete, "/api/record"+place.query(args[0], "id", args[1]), map[string]any{"version": condition(remove)}, func(any) { say("Deleted.\n") })
	})
	for _, command := range []*cobra.Command{put, remove} {
		command.Flags().Int64Var(&version, "version", 0, "only if the record has this version; 0 means that it must not exist")
	}
	placed := []*cobra.Command{c.listRecordsCommand(place), get, put, remove, c.exportCommand(place)}
	for _, command := range placed {
		command.Flags().StringVar(&place.scope, "scope", "", "global, or installation, which --member implies")
		command.Flags().StringVar(&place.member, "member", "", "the `NAME` whose installation records are meant")
	}
	return groupCommand("records", "List, read, write, export and import records", append(placed, c.importCommand())...)
}

func (c *cli) listRecordsCommand(place *recordPlace) *cobra.Command {
	var where, sort, after, limit string
	list := c.apiCommand("list [COLLECTION]", "List a collection's records, or with none named, the collections",
		`tierhost records list notes --where '{"done": false}' --sort -created`, 0,
		func(_ context.Context, call api, args []string) error {
			if len(args) == 0 {
				return show(c, call, http.MethodGet, "/api/collections", nil, printCollections)
			}
			return show(c, call, http.MethodGet, "/api/records"+place.query(args[0], "where", where, "sort", sort, "after", after, "limit", limit), nil, printRecords)
		})
	list.Args = cobra.MaximumNArgs(1)
	list.Flags().StringVar(&where, "where", "", "only records that contain this `JSON` object")
	list.Flags().StringVar(&sort, "sort", "", "order by `FIELD`, or by -FIELD")
	list.Flags().StringVar(&after, "after", "", "go on from this `CURSOR`")
	list.Flags().StringVar(&limit, "limit", "100", "at most `N`, up to 100")
	return list
}

func printCollections(answer struct {
	Collections []struct {
		Scope, Member, Collection string
		Records                   int
	}
	Truncated bool
}) {
	rows := [][]string{{"COLLECTION", "SCOPE", "MEMBER", "RECORDS"}}
	for _, c := range answer.Collections {
		rows = append(rows, []string{oneLine(c.Collection), c.Scope, cmp.Or(c.Member, "-"), strconv.Itoa(c.Records)})
	}
	if printTable(rows); answer.Truncated {
		note("There are more; `tierhost records export` has them all.\n")
	}
}

func printRecords(page struct {
	Records []storedRecord
	Next    string `json:"next_cursor"`
}) {
	rows := [][]string{{"ID", "VERSION", "DATA"}}
	for _, record := range page.Records {
		data := fmt.Sprintf("%.120s", record.Data)
		if len(data) < len(record.Data) {
			data += "..."
		}
		rows = append(rows, []string{oneLine(record.ID), strconv.FormatInt(record.Version, 10), data})
	}
	if printTable(rows); page.Next != "" {
		note("There are more; add --after %s\n", page.Next)
	}
}
