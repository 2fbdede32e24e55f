# Figures from a forum thread by Jackten, in perflake's report format.
# The thread's headline, 35.6 tok/s, only sums up the two warm runs below, so it is not a run.
perflake_report: 1
title: DeepSeek V4.1 Flash across three M5 Max Macs
credit: Jackten, in a forum thread; source kit Jackten/deepseek-v41-mlx-three-mac

setup:
  model: DeepSeek V4.1 Flash
  hardware: Apple M5 Max
  gpu_count: 3
  framework: MLX
  framework_version: dfe17bafb
  precision: MXFP4
  speculation: DSpark, three draft stages
  deployment: local

caveats:
  - Patched MLX on one cluster, 128 GiB per Mac over Thunderbolt RDMA. Stock MLX will differ.
  - MXFP4 is the format of the routed experts. Dense layers are MXFP8 and the head is BF16.

runs:
  - warmth: first_run
    concurrency: 1
    output_tokens: 384
    figures:
      decode_speed: 31.94 tok/s

  - warmth: warm
    concurrency: 1
    output_tokens: 384
    figures:
      decode_speed: 35.70 tok/s

  - warmth: warm
    concurrency: 1
    output_tokens: 384
    figures:
      decode_speed: 35.49 tok/s

  - warmth: warm
    variant: suffix scheduling
    concurrency: 1
    output_tokens: 384
    caveats: The author does not claim that this variant decodes faster.
    figures:
      decode_speed: 35.44 tok/s

  - prompt_cache: fresh
    input_tokens: 130797
    figures:
      ttft: 613.28 s

  - prompt_cache: cached
    input_tokens: 130797
    figures:
      ttft: 1.75 s

  - variant: before suffix scheduling
    input_tokens: ~31000
    caveats: Five samples, paired with those after the change.
    figures:
      median ttft: 96.66 s

  - variant: suffix scheduling
    input_tokens: ~31000
    caveats: Five samples, paired with those before the change.
    figures:
      median ttft: 56.68 s

  # DeepSeek's hosted service, which the author measured for comparison. Not the Macs.
  - deployment: hosted
    concurrency: 1
    output_tokens: 384
    caveats: Measured before the local runs, on the same test.
    figures:
      decode_speed: 150.8 tok/s

  - deployment: hosted
    prompt_cache: fresh
    input_tokens: 130797
    figures:
      ttft: 3.87 s
