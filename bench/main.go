// Command bench measures Onceward against its peers. See README.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

type options struct {
	duration time.Duration
	rounds   int
	profiles string
	anyApp   bool
}

func main() {
	var err error
	if len(os.Args) > 2 && (os.Args[1] == "serve" || os.Args[1] == "onceward") {
		err = child(os.Args[1], os.Args[2:])
	} else {
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var o options
	var urls []string
	var pick regexp.Regexp
	flag.TextVar(&pick, "rows", regexp.MustCompile(""), "run the rows whose names match this `regexp`")
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "how long each server is timed in each round")
	flag.IntVar(&o.rounds, "rounds", 5, "how many times each server is timed")
	flag.StringVar(&o.profiles, "cpuprofile", "", "write a CPU profile of Onceward for each row to this `folder`")
	flag.BoolVar(&o.anyApp, "any-app", false, "with -url, check only that answers are 2xx and that replays match")
	flag.Func("url", "measure the running server at this `URL`; further ones are its peers", func(u string) error {
		urls = append(urls, u)
		return nil
	})
	wide := flag.Bool("wide", false, "run the wide suite in place of the main one")
	list := flag.Bool("list", false, "print the names of the rows, and run nothing")
	markdown := flag.Bool("markdown", false, "print the table as Markdown")
	svg := flag.String("svg", "", "write a chart of the ratios to this `file`")
	flag.Parse()

	rows := mainSuite()
	if len(urls) > 0 {
		rows = urlSuite(urls)
	} else if *wide {
		rows = wideSuite()
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return !pick.MatchString(r.name) })
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag; pick rows with -rows", flag.Arg(0))
	case len(rows) == 0:
		return errors.New("-rows matches no row; see -list")
	case o.rounds < 1 || o.duration <= 0:
		return errors.New("-rounds and -duration must be positive")
	case o.anyApp && len(urls) == 0:
		return errors.New("-any-app needs -url")
	case *list:
		for _, r := range rows {
			fmt.Println(r.name)
		}
		return nil
	}

	results, err := runRows(rows, o)
	printTable(os.Stdout, results, *markdown)
	if *svg != "" {
		err = errors.Join(err, os.WriteFile(*svg, chart(results), 0o644))
	}
	return err
}

// runRows goes on past a row that fails, which then has no figures.
func runRows(rows []row, o options) (results []result, failures error) {
	l := lab{options: o}
	defer l.shared.close()
	for _, r := range rows {
		res, err := r.run(l.trial, o.rounds)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		fmt.Fprintln(os.Stderr, res.progress())
		results = append(results, res)
	}
	return results, failures
}
