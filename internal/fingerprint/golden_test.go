package fingerprint

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// Stored records hold these sums. If this test fails, retries that span an upgrade are refused:
// undo the change, or raise Version and keep computing the old sums for old records.
func TestVersion1(t *testing.T) {
	full := Request{"PUT", "API.example.com:8443", "/a%2Fb", "b=2&a=x+y&c", "Application/JSON; charset=utf-8", "identity",
		[]byte(`{"z":[1.50,true,null,{}],"ts":1,"é":"\u00e9\n","A":[0,1],"a":""}`)}
	check := func(name string, got Sum, want string) {
		if fmt.Sprintf("%x", got) != want {
			t.Errorf("%s = %x, want %s", name, got, want)
		}
	}
	check("exact", Exact(full), "684c80e0a548ab2cc0619d078c7cc52daadfc01447da33170256dcc7653aa4cf")
	check("empty", meaning(Request{}), "3788c821d88645be2caf53ebbf04168aaec2bc10a6c2e77ae782696bc623baca")
	check("json", meaning(full), "e7023902098519572c0c507d30de6a4128df210fb96d322d7b59939a103dafb9")
	check("ignored", Meaning(full, mustIgnore(t, "/ts", "/A/0")), "dff2452c7c2fc9666683ebeae08d76d0dedf793629049bc91fdf3f2a0cb65c00")
	check("raw", meaning(post(jsonType, "{")), "86b0c652c88e6043ff7e6a3756be4a1952316cec46605f9357d4d2c42e70c35a")
	check("form", meaning(post(formType, "z=1&m[y]=%C3%A9&M.x&&l[][b]=&l[][a]=2&a_b=1&a=2")), "944739d579d153c4740d9bebda86ad4558a626bea3fd045bffac2947688dc249")
	check("upload", meaning(post(uploadType, "x\r\n"+upload(part("b", "1"), part("a", "2"))+"y")), "d33e9ce354d4f94a3982ecc3113becf61077dc00768e4fa69f1ea0fd921fab82")

	// Sizes on both sides of where digests stand in for content.
	var sums []byte
	for n := 950; n < 1050; n++ {
		x := strings.Repeat("x", n)
		for _, r := range []Request{
			post("text/plain", x), post(jsonType, `{"b":["`+x+`",1,2],"a":{"k":"`+x+`"}}`),
			post(formType, "b=1&a="+x), post(uploadType, upload(part("a", x), part("b", ""))),
		} {
			sum := meaning(r)
			sums = append(sums, sum[:]...)
		}
	}
	check("large", sha256.Sum256(sums), "4de245634e5ad1654d4e94967004f571a5b9e3a986789da91bc88ec61bc47273")

	// Enough members and fields for every level of sorting and more than one batch of hashing.
	check("members", meaning(post(jsonType, fill(200<<10, "{", `"Field_%d":[true,"é"]`, ",", `,"fIELD_7":0}`))), "c3a7e721132f96d736409884d4b3f057231154f9bad32f8a72c7b276cfa399d0")
	check("fields", meaning(post(formType, fill(200<<10, "", "Order[items][%d].x=a+%%C3%%A9", "&", "&order_items_7&order[items][8][]"))), "7fadb892bc5ae9c04ee1161f051c81fc42608338a7ba221cae59835db4708aa2")
}
