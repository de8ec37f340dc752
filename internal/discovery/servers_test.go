package discovery

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// routes maps a path, with or without its query, to a JSON reply or a status.
// The path "*" stands for all others, which are otherwise not found.
type routes map[string]string

// A fake is an upstream that records what it is asked.
type fake struct {
	mu     sync.Mutex
	routes routes
	asked  []string
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked = append(f.asked, r.URL.Path)
	if r.Header.Get("Authorization") == "Bearer wrong" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	for _, key := range []string{r.URL.RequestURI(), r.URL.Path, "*"} {
		if reply, ok := f.routes[key]; ok {
			if status, err := strconv.Atoi(reply); err == nil {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			} else {
				_, _ = io.WriteString(w, reply) // The client may stop reading.
			}
			return
		}
	}
	http.NotFound(w, r)
}

// calls returns the paths asked for since the last time.
func (f *fake) calls() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	asked := strings.Join(f.asked, " ")
	f.asked = nil
	return asked
}

func (f *fake) set(path, reply string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes[path] = reply
}

func list(cards ...string) string {
	return `{"object":"list","data":[` + strings.Join(cards, ",") + `]}`
}

func vLLM(tokens int) string {
	return list(`{"id":"m","owned_by":"vllm","parent":null,"max_model_len":`+strconv.Itoa(tokens)+`}`, `{"id":"lora","parent":"m","max_model_len":null}`)
}

const (
	nothingLoaded = `{"models":[]}`
	ollamaLoaded  = `{"models":[{"name":"other:7b","context_length":2048},{"name":"m:latest","model":"m:latest","context_length":32768}]}`
	ollamaShow    = `{"modelfile":"FROM m","parameters":"stop \"<end>\"","model_info":{"general.architecture":"llama","llama.context_length":131072}}`
	llamaProps    = `{"default_generation_settings":{"params":{},"n_ctx":2048},"total_slots":4}`
	lmStudio      = `{"models":[{"key":"m","max_context_length":262144,"loaded_instances":[{"id":"big","config":{"context_length":65536}},{"id":"small","config":{"context_length":8192}}]},` +
		`{"key":"idle","max_context_length":131072,"loaded_instances":[]}]}`
)

var (
	ollamaList    = list(`{"id":"m:latest","owned_by":"library"}`)
	llamaList     = list(`{"id":"model.gguf","owned_by":"llamacpp","meta":{"n_ctx_train":131072}}`)
	lmStudioList  = list(`{"id":"m","owned_by":"organization_owner"}`)
	plainList     = list(`{"id":"m","owned_by":"someone"}`)
	anthropicList = list(`{"type":"model","id":"m-20260101","display_name":"M","max_input_tokens":200000}`)
	openRouter    = list(`{"id":"a/m","context_length":200000,"top_provider":{"context_length":131072}}`, `{"id":"a/m:free","context_length":32768,"top_provider":{"context_length":null}}`)
)

func TestServers(t *testing.T) {
	const everything = "/v1/models /props /api/ps /api/v1/models /info"
	for _, tc := range []struct {
		name, base, model string
		routes            routes
		want              Window
		calls             string
	}{
		{"vLLM", "/v1", "m", routes{"/v1/models": vLLM(16384)}, Window{16384, true}, "/v1/models"},
		{"vLLM adapter", "/v1/", "lora", routes{"/v1/models": vLLM(16384)}, Window{16384, true}, "/v1/models"},
		{"vLLM, unknown model", "/v1", "x", routes{"/v1/models": vLLM(16384)}, Window{}, "/v1/models"},
		{"SGLang under any name", "", "x", routes{"/v1/models": list(`{"id":"m","owned_by":"sglang","max_model_len":8192}`)}, Window{8192, true}, "/v1/models"},
		{"OpenRouter", "/api/v1", "a/m:nitro", routes{"/api/v1/models": openRouter}, Window{131072, true}, "/api/v1/models"},
		{"OpenRouter, listed variant", "/api/v1", "a/m:free", routes{"/api/v1/models": openRouter}, Window{32768, true}, "/api/v1/models"},
		{"Groq", "/openai/v1", "m", routes{"/openai/v1/models": list(`{"id":"m","context_window":131072}`)}, Window{131072, false}, "/openai/v1/models"},
		{"Mistral", "/v1", "m-latest", routes{"/v1/models": list(`{"id":"m","aliases":["m-latest"],"max_context_length":32768}`)}, Window{32768, false}, "/v1/models"},
		{"Anthropic", "", "m-20260101", routes{"/v1/models": anthropicList}, Window{200000, false}, "/v1/models"},
		{"Anthropic alias", "", "m", routes{"/v1/models": anthropicList, "/v1/models/m": `{"max_input_tokens":1000000}`}, Window{1000000, false}, "/v1/models /v1/models/m"},
		{"Anthropic, null", "", "m", routes{"/v1/models": anthropicList, "/v1/models/m": `{"max_input_tokens":null}`}, Window{}, "/v1/models /v1/models/m"},
		{"Anthropic, name with a path", "", "../files", routes{"/v1/models": anthropicList}, Window{}, "/v1/models"},
		{"llama.cpp", "/v1", "x", routes{"/v1/models": llamaList, "/props": llamaProps}, Window{2048, false}, "/v1/models /props"},
		{"llama.cpp under a prefix", "/llm/v1", "x", routes{"/llm/v1/models": llamaList, "/llm/props": llamaProps}, Window{2048, false}, "/llm/v1/models /llm/props"},
		{"llama.cpp router, not loaded", "/v1", "m", routes{"/v1/models": llamaList, "/props?autoload=false&model=m": "400", "/props": `{"role":"router"}`}, Window{}, "/v1/models /props /props"},
		{"Ollama", "/v1", "M", routes{"/v1/models": ollamaList, "/api/ps": ollamaLoaded}, Window{32768, false}, "/v1/models /api/ps"},
		{"Ollama, unlisted", "", "m", routes{"/api/ps": ollamaLoaded}, Window{32768, false}, "/v1/models /props /api/ps"},
		{"Ollama, not loaded", "/v1", "m", routes{"/v1/models": ollamaList, "/api/ps": nothingLoaded, "/api/show": ollamaShow}, Window{ollamaDefault, false}, "/v1/models /api/ps /api/show"},
		{"Ollama, num_ctx", "/v1", "m", routes{"/v1/models": ollamaList, "/api/ps": nothingLoaded, "/api/show": `{"parameters":"top_k 20\nnum_ctx     16384"}`}, Window{16384, false}, "/v1/models /api/ps /api/show"},
		{"Ollama, remote model", "/v1", "m", routes{"/v1/models": ollamaList, "/api/ps": nothingLoaded, "/api/show": `{"remote_host":"https://example.com","model_info":{}}`}, Window{}, "/v1/models /api/ps /api/show"},
		{"Ollama, not pulled", "/v1", "x", routes{"/v1/models": ollamaList, "/api/ps": nothingLoaded}, Window{}, "/v1/models /api/ps /api/show"},
		{"LM Studio", "/v1", "m", routes{"/v1/models": lmStudioList, "/api/v1/models": lmStudio}, Window{8192, false}, "/v1/models /api/v1/models"},
		{"LM Studio instance", "/v1", "big", routes{"/v1/models": lmStudioList, "/api/v1/models": lmStudio}, Window{65536, false}, "/v1/models /api/v1/models"},
		{"LM Studio, not loaded", "/v1", "idle", routes{"/v1/models": lmStudioList, "/api/v1/models": lmStudio}, Window{}, "/v1/models /api/v1/models"},
		{"TGI", "/v1", "tgi", routes{"/v1/models": plainList, "/info": `{"max_input_tokens":4095,"max_total_tokens":4096}`}, Window{4095, true}, everything},
		{"TGI with an input cap", "/v1", "tgi", routes{"/info": `{"max_input_length":3000,"max_total_tokens":4096}`}, Window{3000, false}, everything},
		{"nothing found", "/v1", "m", routes{}, Window{}, everything},
		{"unrelated JSON", "/v1", "m", routes{"*": `{"id":"c1","choices":[],"usage":{"prompt_tokens":5},"n_ctx":9,"context_length":9}`}, Window{}, everything},
		{"unrelated empty lists", "/v1", "m", routes{"*": `{"models":[],"data":[]}`}, Window{}, "/v1/models /props /api/ps /api/show /api/v1/models /info"},
		{"HTML", "/v1", "m", routes{"*": "<html>"}, Window{}, everything},
		{"redirects", "/v1", "m", routes{"*": "307", "/elsewhere": vLLM(4096)}, Window{}, everything},
		{"absurd size", "/v1", "m", routes{"/v1/models": vLLM(1 << 40)}, Window{}, everything},
		{"oversized reply", "/v1", "m", routes{"/v1/models": strings.Repeat(" ", maxReply) + vLLM(4096)}, Window{}, everything},
	} {
		t.Run(tc.name, func(t *testing.T) {
			upstream := &fake{routes: tc.routes}
			server := httptest.NewServer(upstream)
			defer server.Close()
			base, err := url.Parse(server.URL + tc.base)
			if err != nil {
				t.Fatal(err)
			}
			f, q := New(), Query{Base: base, Model: tc.model, Transport: server.Client().Transport}
			f.Window(t.Context(), q)
			f.flights.Wait() // On a busy machine the answer may take longer than a request waits.
			f.Close()
			if got, ok := f.Window(t.Context(), q); got != tc.want || ok != (tc.want.Tokens > 0) {
				t.Errorf("got %+v, %t; want %+v", got, ok, tc.want)
			}
			if calls := upstream.calls(); calls != tc.calls {
				t.Errorf("asked %q, want %q", calls, tc.calls)
			}
		})
	}
}

func TestHostsThatNeverTell(t *testing.T) {
	silent := []string{"api.openai.com", "eu.api.openai.com", "team.openai.azure.com", "bedrock-runtime.us-east-1.amazonaws.com"}
	for _, host := range append([]string{"localhost", "notchatgpt.com", "vm.westus.cloudapp.azure.com", "lb.elb.amazonaws.com"}, silent...) {
		if got := neverTells(host); got != slices.Contains(silent, host) {
			t.Errorf("neverTells(%q) = %t", host, got)
		}
	}
}
