package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
)

// body is a kind of request body. The zero value is a 250-byte JSON order.
type body struct {
	shape shape
	size  int
}

type shape string

const (
	empty  shape = "empty"
	flat   shape = "flat"
	nested shape = "nested"
	array  shape = "array"
	form   shape = "form"
	upload shape = "upload"
)

const (
	jsonType = "application/json"
	order    = `{"customer":"cus_9s6XKzkNRiz8i3","amount":12999,"currency":"eur","description":"Two tickets for the evening show",` +
		`"items":[{"sku":"tkt-0042","quantity":2,"price":6499.5}],"metadata":{"order":"ord-2027-000123","channel":"web-shop"},"capture":true}`
)

// build returns a body of about its size, whose members are in no sorted order.
func (b body) build() (contentType string, content []byte) {
	switch b.shape {
	case empty:
		return jsonType, nil
	case flat:
		return jsonType, b.repeat("{", `"field_%08x":"value number %d"`, ",", "}")
	case nested:
		return jsonType, b.repeat("{", `"group_%08x":{"owner":{"name":"Zoë","address":{"zip":"10115","geo":{"lon":13.38,"lat":%d}}},"active":true}`, ",", "}")
	case array:
		return jsonType, b.repeat("[", `{"sku":"%08x","quantity":%d,"price":19.99,"gift":false}`, ",", "]")
	case form:
		return "application/x-www-form-urlencoded", b.repeat("", "field_%08x=value+number+%d", "&", "")
	case upload:
		const boundary = "------------------------d74496d66958873e"
		file := make([]byte, b.size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(file)
		return "multipart/form-data; boundary=" + boundary, fmt.Appendf(nil,
			"--%s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"scan.pdf\"\r\nContent-Type: application/pdf\r\n\r\n%s\r\n--%[1]s--\r\n",
			boundary, file)
	}
	return jsonType, []byte(order)
}

func (b body) repeat(opening, item, separator, closing string) []byte {
	const scatter = 2654435761 // odd, so that no name comes twice
	content := append(make([]byte, 0, b.size+256), opening...)
	for i := uint32(0); len(content) < b.size; i++ {
		content = append(fmt.Appendf(content, item, i*scatter, i), separator...)
	}
	return append(bytes.TrimSuffix(content, []byte(separator)), closing...)
}
