// Package fingerprint decides whether two requests are the same. They are if
// their [Exact] sums are equal or their [Meaning] sums are equal.
//
// The sums are stored, so every rule and limit below is part of the format
// that [Version] names. In doubt the rules keep two requests apart: a refused
// retry is safer than another request's answer.
//
// # Every request
//
// The method, the escaped path and the content encoding count byte for byte,
// except that "identity" is no encoding. The ASCII letter case of the host and
// of the media type does not count, nor do the media type's parameters. All of
// Content-Type counts if it holds a comma, and so may list several types, or
// if it belongs to a multipart body that compares by its bytes.
//
// A query or a body that breaks a rule or a limit below compares by its bytes,
// with nothing ignored, and never equals one that was parsed. So does a body
// that has a content encoding or any other media type.
//
// # JSON
//
// In application/json and any +json type, member order, escapes, white space
// and a leading BOM do not count. Numbers compare as written: 1, 1.0 and 1e0
// all differ. Members whose names differ only in the case of the letters A to
// Z keep their order, because many decoders let the last one win.
//
// By bytes: bad syntax, trailing data, duplicate names, invalid UTF-8, lone
// surrogates, more than 1,000 levels of nesting, or more than 250,000 members
// in one object and the objects around it. Arrays may have any length.
//
// # Queries and forms
//
// In a query or an application/x-www-form-urlencoded body, percent-encoding
// and "+" for a space do not count. "a" differs from "a=", and an empty field
// (a stray "&") counts.
//
// Field order counts only among fields that a server may store in one place:
// those with the same name, ASCII case aside; a name and the names nested in
// it (a, a[b], a.b); everything in a list that has no indexes (a[][x], a[][y],
// a[0]); and, once any name has a dot or a space, which PHP reads as "_",
// names nested by "_" too. So a[x] and a[y] may swap.
//
// By bytes: a semicolon, a bad escape, invalid UTF-8, "#" in a query, a name
// with an unescaped {, " or < (JSON or XML sent as a form), a name of more
// than 512 bytes as sent, or more than 10,000 fields.
//
// # Multipart
//
// In any multipart type, the boundary and the line end after the closing
// delimiter do not count. Every other byte does, part headers included, and
// nothing is decoded. The parts of multipart/form-data are ordered like form
// fields if each has, within 4 KiB of headers, one plain Content-Disposition:
// form-data, a name of up to 512 bytes with no backslash or percent sign, and
// then only file names. Otherwise their order counts and none is ignored.
//
// By bytes: a missing or ambiguous boundary or one of more than 70 bytes, a
// delimiter that is not alone on its line, no closing delimiter, or more than
// 1,000 parts.
//
// # Ignored fields
//
// An ignored JSON member, form field or part may have any value or be absent.
// An ignored array element, or field with "[]" in its name, may have any value
// but keeps its place, since that gives the others their positions. Nothing in
// the query is ignored.
package fingerprint
