package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"strings"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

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
		one := testCase{
			Name:    result.Name,
			Class:   suite.Name,
			Seconds: fmt.Sprintf("%.3f", result.Duration.Seconds()),
			Output:  result.Logs,
		}
		if result.Failure != "" {
			firstLine, _, _ := strings.Cut(result.Failure, "\n")
			one.Failure = &failure{firstLine, result.Failure}
		}
		suite.Cases = append(suite.Cases, one)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s%s\n", xml.Header, text), 0o644)
}
