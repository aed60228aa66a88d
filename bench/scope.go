package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
)

// scope owns processes and folders until it is closed. It is as much of a
// testing.TB as the tests' launchers of PostgreSQL and Redis need.
type scope struct {
	testing.TB
	cleanups []func()
}

// fatal is the panic by which a scope gives up.
type fatal struct{ error }

func (s *scope) Helper()                           {}
func (s *scope) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *scope) Fatal(args ...any)                 { panic(fatal{errors.New(fmt.Sprint(args...))}) }
func (s *scope) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }
func (s *scope) Skipf(format string, args ...any)  { s.Fatalf(format, args...) }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "onceward-bench-")
	s.must(err)
	s.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (s *scope) must(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scope) close() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

// within calls f with a new scope, and returns why it gave up, if it did.
func within(f func(*scope)) (err error) {
	defer func() {
		switch v := recover().(type) {
		case nil:
		case fatal:
			err = v.error
		default:
			panic(v)
		}
	}()
	var s scope
	defer s.close()
	f(&s)
	return nil
}
