// Package onceward makes retrying a write safe. A client sends an
// Idempotency-Key, the operation runs once, and every retry gets the first
// answer.
//
// Make a [Guard] on a store with [New], and wrap handlers with
// [Guard.Middleware]. [Do] gives the same guarantee to work that is not an HTTP
// request, and [Step] lets an operation resume where it stopped.
//
// With default settings, for one key within its retention, across any number of
// processes that share a store:
//
//  1. The operation runs at most once, whatever crashes, stalls or disconnects.
//  2. A kept answer that a client received in full is the answer to every retry.
//  3. No answer goes to a caller with other credentials or another scope.
//  4. When it cannot be known whether the operation ran, the caller is told so.
//  5. On a transactional route, the handler's writes commit exactly once.
package onceward
