package fingerprint

import (
	"mime"
	"regexp"
	"strings"
)

const (
	maxParts      = 1000
	maxPartHeader = 4 << 10
	maxBoundary   = 70 // RFC 2046
)

// plainDisposition matches the Content-Disposition values in which every parser finds the same name.
var plainDisposition = regexp.MustCompile(
	`^ *(?i:form-data); *(?i:name)=("[^"\\%]*"|[\w.-]+)(?:; *(?i:filename)\*?=(?:"[^"]*"|[^"; ]+))*$`)

// multipart encodes a multipart body, and reports whether it parsed cleanly.
//
// It cuts the body at its delimiters and keeps all that lies between. multipart.Reader will not do:
// it drops the preamble and epilogue, rewrites headers, and takes some truncated bodies for whole ones.
func (e *encoder) multipart(body, contentType string, formData bool, ignore Ignore) bool {
	delimiter, ok := delimiterOf(contentType)
	if !ok {
		return false
	}
	preamble, rest, _ := strings.Cut(body, delimiter)
	newline := "\r\n"
	if strings.HasPrefix(rest, "\n") {
		newline = "\n"
	}
	if preamble != "" && !strings.HasSuffix(preamble, newline) {
		return false
	}

	parts := make([]field, 0, 8)
	for !strings.HasPrefix(rest, "--") {
		var part string
		part, rest, ok = strings.Cut(rest, delimiter)
		if !ok || len(parts) == maxParts || !strings.HasPrefix(part, newline) || !strings.HasSuffix(part, newline) {
			return false
		}
		f := field{value: part, tag: tagRaw}
		if formData {
			f.name, formData = partName(part[len(newline):], newline)
		}
		parts = append(parts, f)
	}
	epilogue := rest[len("--"):]
	if epilogue != "" && !strings.HasPrefix(epilogue, newline) || strings.Contains(epilogue, delimiter) {
		return false
	}

	e.resetFields()
	for _, f := range parts {
		if !formData {
			f.name, ignore = "", Ignore{} // Fields of one name keep their order.
		}
		e.addField(f, ignore)
	}
	e.writeFields(tagMultipart)
	e.text(tagRaw, preamble)
	e.text(tagRaw, strings.TrimPrefix(epilogue, newline))
	return true
}

// delimiterOf refuses the spellings of a boundary on which parsers disagree.
func delimiterOf(contentType string) (string, bool) {
	if strings.ContainsAny(contentType, `*\`) || strings.Count(lower(contentType), "boundary=") != 1 {
		return "", false
	}
	_, params, err := mime.ParseMediaType(contentType)
	boundary := params["boundary"]
	return "--" + boundary, err == nil && boundary != "" && len(boundary) <= maxBoundary
}

// partName returns the name of a form-data part, if it is beyond doubt.
func partName(part, newline string) (name string, ok bool) {
	header, _, found := strings.Cut(part[:min(len(part), maxPartHeader)], newline+newline)
	if !found {
		return "", false
	}
	for line := range strings.SplitSeq(header, newline) {
		key, value, found := strings.Cut(line, ":")
		if !found || strings.ContainsAny(key, " \t") || strings.ContainsAny(line, "\r\n") {
			return "", false
		}
		if !strings.EqualFold(key, "Content-Disposition") {
			continue
		}
		match := plainDisposition.FindStringSubmatch(value)
		if ok || match == nil {
			return "", false
		}
		name, ok = strings.Trim(match[1], `"`), true
	}
	return name, ok && len(name) <= maxName
}
