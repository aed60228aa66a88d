// Package torture tries to break the guarantee. Its tests run real processes on
// real stores under faults chosen from a seed, and give all that the clients,
// the upstream and the operator saw to the checker in package history.
//
// By default each store meets a short round of faults. ONCEWARD_TEST_FULL=1,
// which `make torture` sets, runs a million requests and five hundred faults,
// and ONCEWARD_TORTURE_PERCENT scales that. ONCEWARD_TORTURE_SEED picks other
// faults and operations. One store runs with
//
//	go test -v -run TestTorture/sentinel ./test/torture
//
// A seed fixes what is done and in what order, but not how the processes
// interleave, so a failure prints the whole history of its key. The tests need
// Linux, and the full disk needs the right to mount a tmpfs.
package torture
