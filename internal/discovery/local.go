package discovery

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// A localServer tells a model's size through an API of its own.
type localServer struct {
	owner string // its mark in the list of models, if it has one
	probe probe
}

// localServers are tried in order. Ollama follows llama.cpp because servers that
// imitate both give their real size only in llama.cpp's way.
var localServers = []localServer{
	{"llamacpp", (*upstream).askLlamaCpp},
	{"library", (*upstream).askOllama},
	{"organization_owner", (*upstream).askLMStudio},
	{"", (*upstream).askTGI},
}

func (up *upstream) askLlamaCpp(ctx context.Context, c *client, model string) (answer, error) {
	var props struct {
		Role     string `json:"role"`
		Settings struct {
			Context int `json:"n_ctx"` // of one slot
		} `json:"default_generation_settings"`
	}
	// A server that routes between models needs the name, and would load the model to answer.
	u := c.root.JoinPath("props")
	query := u.Query()
	query.Set("model", model)
	query.Set("autoload", "false")
	u.RawQuery = query.Encode()
	err := c.get(ctx, u, &props)
	if errors.Is(err, errBadRequest) {
		err = c.get(ctx, c.root.JoinPath("props"), &props)
	}
	switch {
	case err != nil:
		return answer{}, err
	case props.Role == "router":
		return sized(up.lastLoaded(model), false, provisionalTTL), nil
	case props.Settings.Context > 0:
		return up.sawLoaded(model, props.Settings.Context), nil
	default:
		return answer{}, errAbsent
	}
}

// ollamaDefault is the smallest context that Ollama picks by itself. Guessing
// higher would let it drop messages without a word; guessing low costs at most
// an early fold, as the request loads the model and the real size is then known.
const ollamaDefault = 4096

var numCtx = regexp.MustCompile(`(?m)^num_ctx\s+(\d+)`)

func (up *upstream) askOllama(ctx context.Context, c *client, model string) (answer, error) {
	var running struct {
		Models []struct {
			Name    string `json:"name"`
			Context int    `json:"context_length"`
		} `json:"models"`
	}
	if err := c.get(ctx, c.root.JoinPath("api", "ps"), &running); err != nil {
		return answer{}, err
	}
	if running.Models == nil {
		return answer{}, errAbsent
	}
	name, ttl := ollamaName(model), provisionalTTL
	for _, m := range running.Models {
		if ollamaName(m.Name) != name {
			continue
		}
		if m.Context > 0 {
			return up.sawLoaded(name, m.Context), nil
		}
		ttl = servedTTL // This version is too old to say, however soon it is asked.
	}
	if tokens := up.lastLoaded(name); tokens > 0 {
		return sized(tokens, false, ttl), nil
	}
	a, err := askOllamaModel(ctx, c, model)
	a.ttl = cmp.Or(a.ttl, ttl)
	return a, err
}

// askOllamaModel foretells the size that a model will be loaded with. The answer
// has a ttl only if the model will never be loaded.
func askOllamaModel(ctx context.Context, c *client, model string) (answer, error) {
	var shown struct {
		Modelfile  string `json:"modelfile"`
		Parameters string `json:"parameters"`
		RemoteHost string `json:"remote_host"`
		Info       *struct {
			Architecture string `json:"general.architecture"`
		} `json:"model_info"`
	}
	err := c.post(ctx, c.root.JoinPath("api", "show"), map[string]string{"model": model}, &shown)
	switch {
	case errors.Is(err, errNotFound), errors.Is(err, errBadRequest):
		return answer{ttl: loadedTTL}, nil // It may yet be pulled.
	case err != nil:
		return answer{}, err
	case shown.RemoteHost != "", strings.HasSuffix(model, ":cloud"), strings.HasSuffix(model, "-cloud"):
		return answer{ttl: silentTTL}, nil
	}
	if m := numCtx.FindStringSubmatch(shown.Parameters); m != nil {
		tokens, _ := strconv.Atoi(m[1]) // sized refuses what overflows.
		return sized(tokens, false, 0), nil
	}
	if shown.Modelfile == "" && shown.Info == nil {
		return answer{}, errAbsent
	}
	return sized(ollamaDefault, false, 0), nil
}

// ollamaName gives one spelling to the names that Ollama takes for the same model.
func ollamaName(model string) string {
	return strings.TrimSuffix(strings.ToLower(model), ":latest")
}

func (up *upstream) askLMStudio(ctx context.Context, c *client, model string) (answer, error) {
	var reply struct {
		Models []struct {
			Key       string `json:"key"`
			Instances []struct {
				ID     string `json:"id"`
				Config struct {
					Context int `json:"context_length"`
				} `json:"config"`
			} `json:"loaded_instances"`
		} `json:"models"`
	}
	if err := c.get(ctx, c.root.JoinPath("api", "v1", "models"), &reply); err != nil {
		return answer{}, err
	}
	if len(reply.Models) == 0 || reply.Models[0].Key == "" {
		return answer{}, errAbsent
	}
	smallest := 0 // A model's key may reach any of its instances.
	for _, m := range reply.Models {
		for _, instance := range m.Instances {
			tokens := instance.Config.Context
			if instance.ID == model {
				return up.sawLoaded(model, tokens), nil
			}
			if m.Key == model && (smallest == 0 || tokens < smallest) {
				smallest = tokens
			}
		}
	}
	if smallest > 0 {
		return up.sawLoaded(model, smallest), nil
	}
	return sized(up.lastLoaded(model), false, provisionalTTL), nil
}

func (*upstream) askTGI(ctx context.Context, c *client, _ string) (answer, error) {
	var info struct {
		Input    int `json:"max_input_tokens"`
		OldInput int `json:"max_input_length"`
		Total    int `json:"max_total_tokens"`
	}
	if err := c.get(ctx, c.root.JoinPath("info"), &info); err != nil {
		return answer{}, err
	}
	input := cmp.Or(info.Input, info.OldInput)
	if input <= 0 || info.Total <= 0 {
		return answer{}, errAbsent
	}
	// By default the input may take all of the total but one token, and the output
	// must share it. An operator who set a lower cap has already left room.
	return sized(input, info.Total-input <= 1, servedTTL), nil
}
