// Trained models by name. See docs/pretrained.md.
#pragma once

#include <string>

#include "models/classifier.h"
#include "models/model_hints.h"
#include "models/upscaler.h"

namespace fovea {

/// ORG/NAME[@REVISION] on the hub for "hf:ORG/NAME[@REVISION]", or for an architecture with default
/// weights; else empty.
std::string hub_repository(const std::string& model);

/// Brings a model of timm or transformers into Fovea's own cache, and returns its folder there.
Path fetch_pretrained(const std::string& repository);

/// `model` is an architecture's name, for its default weights, or "hf:ORG/NAME[@REVISION]", a run
/// folder or a file. It never gives random weights.
/// `hints` may be just an architecture's name, for a file that does not name its own.
Classifier load_trained(const std::string& model, const ModelHints& hints = {});

/// As load_trained(), but it also accepts a model with no head. That gets a head of zeros, which is
/// only there for Classifier::with_new_head() to replace.
Classifier load_backbone(const std::string& model, const ModelHints& hints = {});

/// Whether the name, run folder or file stands for a model that gives pictures.
bool is_upscaler(const std::string& model, const ModelHints& hints = {});

/// Another place to look for the weights that come with Fovea. fovea.h adds the package's.
void add_weights_folder(const Path& folder);

/// As load_trained(). "srresnet" and "srgan" are the weights that come with Fovea.
Upscaler load_trained_upscaler(const std::string& model, const ModelHints& hints = {});

}  // namespace fovea
