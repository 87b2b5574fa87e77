package main

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

func (c *cli) testCommand() *cobra.Command {
	var watch bool
	var junit string
	command := &cobra.Command{
		Use:     "test [FILTER]",
		Short:   "Run the cases in tests/, each on empty throwaway data and with no network",
		Example: "  tierhost test\n  tierhost test refund --watch\n  tierhost test --junit report.xml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			stop, _ := watchSignals()
			what := hostsdk.TestOptions{Filter: strings.Join(args, ""), OnResult: c.printTestResult}
			if watch {
				what.Watch = func(results []hostsdk.TestResult) {
					if err := c.concludeTests(results, junit); err != nil {
						note("%v\n", err)
					}
					note("Watching for changes.\n\n")
				}
			}
			results, err := hostsdk.Test(stop, c.options, what)
			if watch && stop.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
			return c.concludeTests(results, junit)
		},
	}
	command.Flags().BoolVar(&watch, "watch", false, "run them again at each change")
	command.Flags().StringVar(&junit, "junit", "", "also write a JUnit report to `FILE`")
	return command
}

func (c *cli) printTestResult(result hostsdk.TestResult) {
	if c.json {
		return
	}
	verdict := "ok  "
	if result.Failure != "" {
		verdict = "FAIL"
	}
	say("%s %s (%d ms)\n%s", verdict, oneLine(result.Name), result.Duration.Milliseconds(), indent("     ", result.Failure))
	if result.Failure != "" || c.verbose {
		say("%s", indent("     | ", result.Logs))
	}
}

func (c *cli) concludeTests(results []hostsdk.TestResult, junitFile string) (err error) {
	failed := len(slices.DeleteFunc(slices.Clone(results), func(result hostsdk.TestResult) bool { return result.Failure == "" }))
	if c.json {
		err = printJSON(map[string]any{"passed": len(results) - failed, "failed": failed, "results": results})
	} else {
		say("%d passed, %d failed\n", len(results)-failed, failed)
	}
	if len(results) == 1 && failed == 0 {
		note("There is no case in tests/ yet; `tierhost runs replay ID --save` makes one from a run.\n")
	}
	if junitFile != "" {
		if err := writeJUnit(junitFile, results, failed); err != nil {
			return usageError("cannot write the report: %v", err)
		}
	}
	if failed > 0 {
		return exitError{errors.New("the tests failed"), exitOpFailed}
	}
	return err
}

func writeJUnit(path string, results []hostsdk.TestResult, failed int) error {
	type failure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testCase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		Seconds string   `xml:"time,attr"`
		Failure *failure `xml:"failure"`
		Output  string   `xml:"system-out,omitempty"`
	}
	suite := struct {
		XMLName  xml.Name   `xml:"testsuite"`
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testcase"`
	}{Name: "tierhost", Tests: len(results), Failures: failed}
	for _, result := range results {
		one := testCase{Name: result.Name, Class: suite.Name, Seconds: fmt.Sprintf("%.3f", result.Duration.Seconds()), Output: result.Logs}
		if first, _, _ := strings.Cut(result.Failure, "\n"); result.Failure != "" {
			one.Failure = &failure{first, result.Failure}
		}
		suite.Cases = append(suite.Cases, one)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s%s\n", xml.Header, text), 0o644)
}
