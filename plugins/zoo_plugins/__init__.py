"""Everything that is bundled. It registers through the same hook as any other plugin."""

from pathlib import Path

import zoo

_HERE = Path(__file__).parent

_COMPONENTS = {
    "feature": [
        ("scene-graph", "features.scene_graph:BoxesGraph", "Classes, boxes and optional crops"),
        ("scene-graph-links", "features.scene_graph:LinksGraph", "The same, with given links"),
        ("cida-graph", "cida.feature:IncrementalGraph", "Crops, by CIDA's incremental extractor"),
        ("predicted-graph", "features.detection.feature:PredictedGraph", "Detects instruments"),
        (
            "predicted-scene",
            "features.surgical_scene.feature:PredictedScene",
            "Also anatomy, time and facts",
        ),
        ("image-grid", "features.image:ImageGrid", "A timm backbone's map, pooled to a grid"),
        ("image-vector", "features.image:ImageVector", "A timm backbone's pooled vector"),
        ("precomputed", "features.precomputed:Precomputed", "Your own .npy or .npz features"),
    ],
    "encoder": [
        ("identity", "plain_encoders:IdentityEncoder", "The features as they are"),
        ("linear", "plain_encoders:LinearEncoder", "One projection of each token"),
        ("transformer", "transformer.model:TransformerEncoder", "Self-attention layers"),
        ("m2t", "m2t.encoder:MemoryEncoder", "Self-attention with learned memory slots"),
        ("cida", "cida.encoder:SmoothedEncoder", "M2T's, with curriculum by smoothing"),
        ("xlan", "xlan.encoder:XLinearEncoder", "X-Linear attention blocks"),
        ("sgt", "sgt.encoder:SGTEncoder", "Graph-induced attention with a relation memory"),
    ],
    "decoder": [
        ("birnn", "birnn.decoder:BiRNNDecoder", "LSTMs in both directions over the prefix"),
        ("lstm", "lstm.decoder:LSTMDecoder", "An LSTM that is shown the image once"),
        ("soft-attention", "soft_attention.decoder:SoftAttentionDecoder", "An attending LSTM"),
        ("transformer", "transformer.model:TransformerDecoder", "Reads the last encoder layer"),
        ("meshed", "m2t.decoder:MeshedDecoder", "Reads every encoder layer through gates"),
        ("xlan", "xlan.decoder:XLinearDecoder", "An LSTM with X-Linear attention"),
    ],
    "whole-model": [
        ("vlm", "vlm.model:VisionLanguageModel", "A pretrained vision-language model, with LoRA"),
        ("vlm-boxes", "vlm.model:BoxesVisionLanguageModel", "The same, told a graph's objects"),
        ("vlm-links", "vlm.model:LinksVisionLanguageModel", "The same, told its links too"),
    ],
    "phase-model": [
        ("linear", "phases.linear:LinearPhases", "A regression on a moment and those near it"),
        ("tcn", "phases.tcn:TemporalPhases", "A multi-stage temporal convolutional network"),
    ],
    "reward": [
        ("cider-d", "rewards.cider:CiderReward", "CIDEr-D, with training frequencies"),
        ("bleu", "rewards.overlap:BleuReward", "Smoothed sentence BLEU"),
        ("rouge-l", "rewards.overlap:RougeReward", "ROUGE-L"),
        ("facts", "rewards.facts:FactsReward", "F1 of instruments, verbs and targets"),
    ],
    "metric": [
        ("bleu", "metrics.coco:Bleu", "BLEU-1 to BLEU-4"),
        ("meteor", "metrics.meteor:Meteor", "METEOR 1.5; needs Java"),
        ("rouge_l", "metrics.coco:RougeL", "ROUGE-L"),
        ("cider_d", "metrics.coco:CiderD", "CIDEr-D, from 0 to 10"),
        ("spice", "metrics.spice:Spice", "SPICE; needs Java 8 and your CoreNLP 3.6.0"),
        ("facts", "metrics.facts:Facts", "Instruments, verbs and targets, read by a lexicon"),
        ("finding_facts", "metrics.facts:Findings", "Facts with no instrument, such as bleeding"),
        ("triplet_map", "metrics.triplet_map:TripletMAP", "mAP of a model's fact probabilities"),
    ],
    "dataset": [
        ("endovis18", "datasets.endovis18:EndoVis18", "Robotic nephrectomy, with boxes"),
        ("cholect50", "datasets.cholect50:CholecT50", "Cholecystectomy; templated captions"),
        ("cholec80", "datasets.cholec80:Cholec80", "Whole cholecystectomies, with their phases"),
        ("daisi", "datasets.karpathy:Daisi", "Surgical instructions"),
        ("karpathy", "datasets.karpathy:Karpathy", "Any JSON in Karpathy's format"),
        ("coco", "datasets.coco:CocoCaptions", "COCO captions"),
        ("flickr8k", "datasets.flickr8k:Flickr8k", "Everyday photos, five captions each"),
        ("demo", "datasets.demo:Demo", "Small, drawn and synthetic; needs no download"),
    ],
}
_FOLDERS = {
    "text": "text",
    "lexicon": "lexicons",
    "procedure": "phases/procedures",
    "experiment": "experiments",
    "published": "published",
}


@zoo.hookimpl
def zoo_register(registry: zoo.Registrar) -> None:
    for kind, components in _COMPONENTS.items():
        for name, target, summary in components:
            registry.add(kind, name, f"{__name__}.{target}", summary)
    registry.add("whole-model", "ensemble", "zoo.model.ensemble:Ensemble", "Several models as one")
    registry.add_default("ensemble", "ensemble")
    registry.add_default("monitor", "cider_d")
    registry.add_default("reward", "cider-d")
    registry.add_default("phase-recipe", "phases-linear")
    registry.add_default("dataset", "demo")
    registry.add_default("picture-floor", f"{__name__}.features.floors:PictureVector")
    registry.add_default("array-floor", f"{__name__}.features.floors:ArrayVector")
    for recipes in sorted(_HERE.glob("*/recipes")):
        registry.add_folder(recipes.parent)
    for kind, folder in _FOLDERS.items():
        for file in sorted((_HERE / folder).glob("*.toml")):
            registry.add(kind, file.stem, file)
