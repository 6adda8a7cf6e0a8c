"""Every path against the float64 recurrence."""

import itertools
import os
from dataclasses import replace

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graft_kernels import Cache, Path
from graft_kernels.layer import Heads
from tests.graft_kernels.calls import Layer
from tests.graft_kernels.recurrence import error, recurrence

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
TOLERANCE = {torch.float32: 2e-5, torch.float16: 1.5e-3, torch.bfloat16: 1e-2}
SEEDED = settings(
    max_examples=12, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

LENGTHS = st.sampled_from([0, 1, 2, 3, 4, 31, 32, 33, 63, 64, 65, 129])
PADDING = st.sampled_from([None, None, None, None, 0, -1])


@pytest.fixture(scope="module")
def layers(path, device):
    """One layer for each mix of dtypes that the path runs here."""
    with pytest.MonkeyPatch.context() as patch:
        if path is Path.OPERATOR:
            if device == "cuda":
                pytest.skip("needs an NPU or host mode")
            if device == "cpu":
                patch.setenv("GRAFT_DEVICE", "host")
            yield [Layer(Heads(1, 128, 2, 128), torch.bfloat16, torch.bfloat16, device=device)]
            return
        # Triton's interpreter cannot multiply bfloat16 matrices.
        half = torch.float16 if (path, device) == (Path.TRITON, "cpu") else torch.bfloat16
        yield [
            Layer(Heads(2, 64, 2, 64), torch.float32, torch.float32, bias=True, device=device),
            Layer(Heads(1, 128, 2, 128), half, torch.float32, device=device),
            Layer(Heads(1, 64, 3, 64), half, half, beta_scale=2.0, device=device),
        ]


def variants(layers):
    return st.builds(
        replace,
        st.sampled_from(layers),
        decay=st.sampled_from([1e-4, 0.1, 30.0]),
        strided=st.booleans(),
        seed=st.integers(0, 1000),
    )


def padded(data, slots):
    """Replace some sequences' slots with the null block, or with padding."""
    for i in range(len(slots)):
        if (padding := data.draw(PADDING)) is not None:
            slots[i] = padding
    return slots.tolist()


def check(call, path, slack=1):
    expected, before, qkv = recurrence(call), call.copy().cache, call.qkv.clone()
    untouched = (expected.out == 0).flatten(1).all(1)
    out = torch.full(expected.out.shape, 7, dtype=qkv.dtype, device=qkv.device)
    assert call(out=out, path=path) is out

    tolerance = slack * TOLERANCE[qkv.dtype]
    assert error(out[~untouched], expected.out[~untouched]) < tolerance
    assert (out[untouched] == 7).all()
    assert error(call.cache.conv, expected.conv) == 0
    assert torch.equal(call.qkv, qkv)
    for found, wanted, old in zip(call.cache.state, expected.state, before.state, strict=True):
        assert torch.equal(found, old) if torch.equal(wanted, old.double()) else error(found, wanted) < tolerance


@SEEDED
@given(data=st.data(), lengths=st.lists(LENGTHS, min_size=1, max_size=4), spare_rows=st.sampled_from([0, 3]))
def test_prefill(path, layers, data, lengths, spare_rows):
    slots = padded(data, torch.arange(len(lengths), 0, -1))
    has_state = [data.draw(st.booleans()) for _ in lengths]
    check(data.draw(variants(layers)).prefill(lengths, slots=slots, has_state=has_state, spare_rows=spare_rows), path)


@SEEDED
@given(data=st.data(), sequences=st.integers(1, 5))
def test_decode(path, layers, data, sequences):
    check(data.draw(variants(layers)).decode(sequences, slots=padded(data, torch.arange(sequences, 0, -1))), path)


@SEEDED
@given(data=st.data(), sequences=st.integers(1, 4), span=st.sampled_from([1, 3, 4, 8]), spare_rows=st.integers(0, 2))
def test_speculate(path, layers, data, sequences, span, spare_rows):
    lengths = [span - data.draw(st.integers(0, span)) for _ in range(sequences)]
    accepted = [data.draw(st.integers(1, span)) for _ in range(sequences)]
    slots = padded(data, torch.arange(sequences * span, 0, -1).view(sequences, span))
    layer = data.draw(variants(layers))
    check(layer.speculate(lengths, span, slots=slots, accepted=accepted, spare_rows=spare_rows), path)


def test_every_kind_of_sequence_in_one_batch(path, layers):
    for layer in layers:
        layer = replace(layer, strided=True)
        slots, has_state = [6, 5, 0, 4, 3, -1, 2, 1], [True, False, True, True, False, True, True, True]
        check(layer.prefill([65, 0, 5, 1, 2, 3, 64, 2], slots=slots, has_state=has_state, spare_rows=2), path)
        check(layer.decode(4, slots=[2, 0, -1, 1]), path)
        slots = [[1, 2, 3], [4, 5, 6], [0, 0, 0], [7, 8, 9], [-1, -1, -1], [10, 11, 12]]
        check(layer.speculate([3, 1, 2, 0, 3, 2], 3, slots=slots, accepted=[2, 3, 1, 2, 1, 1], spare_rows=1), path)


@pytest.mark.parametrize("state_dtype", [torch.float32, torch.bfloat16], ids=str)
def test_large_states_which_a_cpu_updates_in_place(state_dtype):
    layer = Layer(Heads(2, 128, 4, 128), state_dtype, state_dtype, strided=True)
    check(layer.decode(4, slots=[2, 0, -1, 1]), Path.PYTORCH)
    slots = [[1, 2, 3], [4, 5, 6], [0, 0, 0], [7, 8, 9], [10, -1, 11], [12, 0, 13]]
    check(layer.speculate([3, 1, 2, 0, 3, 2], 3, slots=slots, accepted=[2, 3, 1, 2, 1, 2], spare_rows=1), Path.PYTORCH)


def test_a_null_slot_among_a_sequences_own(path, layers):
    # The first would resume from one, and is skipped. The second only has nowhere to keep a state.
    for layer, null in itertools.product((layers[-1], replace(layers[-1], strided=True)), (0, -1)):
        check(layer.speculate([3, 3], 3, slots=[[1, null, 2], [3, null, 4]], accepted=[2, 3]), path)


def rows(call, start, stop):
    return {"qkv": call.qkv[start:stop], "a": call.a[start:stop], "b": call.b[start:stop]}


@settings(SEEDED, max_examples=6)
@given(data=st.data(), cuts=st.lists(st.integers(0, 140), max_size=3))
def test_any_split_of_a_prompt_gives_the_same(path, layers, data, cuts):
    layer = data.draw(variants(layers))
    whole = layer.prefill([140])
    expected = recurrence(whole)
    outputs = [
        replace(whole, **rows(whole, start, stop), indices=layer.prefill([stop - start]).indices)(path=path)
        for start, stop in itertools.pairwise([0, *sorted(cuts), 140])
    ]
    assert error(torch.cat(outputs), expected.out) < TOLERANCE[layer.dtype]
    assert error(whole.cache.state[1], expected.state[1]) < TOLERANCE[layer.dtype]


@settings(SEEDED, max_examples=6)
@given(data=st.data(), kept=st.lists(st.integers(1, 4), min_size=2, max_size=4))
def test_rejected_tokens_leave_no_trace(path, layers, data, kept):
    layer = data.draw(variants(layers))
    step = layer.speculate([4], 4, slots=[[1, 2, 3, 4]], accepted=[1])
    text = replace(layer.prefill([sum(kept)]), weights=step.weights, cache=step.cache)
    expected, outputs, done = recurrence(text), [], 0
    for count in kept:
        guess = {
            name: torch.cat([right, getattr(step, name)[count:]])
            for name, right in rows(text, done, done + count).items()
        }
        outputs.append(replace(step, **guess)(path=path)[:count])
        step.indices["accepted"][0], done = count, done + count
    assert error(torch.cat(outputs), expected.out) < TOLERANCE[layer.dtype]


def test_a_repeated_token_stays_stable(path, layers):
    # Equal keys and no decay make the chunk's triangular system as ill-conditioned as it gets.
    call = replace(layers[0], decay=1e-4).prefill([130])
    call.qkv[:] = call.qkv[0].clone()
    call.b[:] = 6
    check(call, path, slack=2)


def test_weak_decay_stays_exact_after_strong_decay(path, layers):
    call = replace(layers[0], decay=1.0).prefill([64])
    call.a[:48] += 25
    call.a[48:] -= 4
    check(call, path)


def test_garbage_in_a_fresh_slot_or_in_padding_stays_there(path, layers):
    call = layers[-1].prefill([5, 2, 3], slots=[1, 0, 2], has_state=[False, True, True], spare_rows=1)
    expected = recurrence(call)
    call.cache.state[:2] = call.cache.conv[:2] = call.qkv[5:7] = call.qkv[10:] = call.a[5:7] = torch.nan
    assert error(call(path=path), expected.out) < TOLERANCE[call.qkv.dtype]
    assert error(call.cache.state[1:], expected.state[1:]) < TOLERANCE[call.qkv.dtype]


def test_a_gate_that_overflowed_only_forgets(path, layers):
    call = layers[-1].prefill([20, 5])
    call.a[24] = torch.inf
    check(call, path)


def test_a_skipped_sequence_may_name_slots_that_do_not_exist(path, layers):
    call = replace(layers[-1], strided=True).speculate([2, 2, 0], 2, slots=[[1, 2], [0, 0], [3, 0]], accepted=[1, 2, 2])
    call.indices["slots"][1:, 1] = 999
    check(call, path)


def transposed(call):
    inputs = {name: getattr(call, name).T.contiguous().T for name in ("qkv", "a", "b")}
    indices = {name: index.long() if index.dtype == torch.int32 else index for name, index in call.indices.items()}
    return replace(call, **inputs, indices=indices)


def test_inputs_may_be_transposed_and_indices_int64(path, layers):
    for call in (layers[-1].prefill([5, 2]), layers[-1].decode(3), layers[-1].speculate([2, 1], 2)):
        check(transposed(call), path)


def far_apart(rows):
    """The first three, of which the last lies 2**31 elements in. Only the pages that are touched take memory."""
    rows = rows[:3].contiguous()
    return rows.new_empty_strided(rows.shape, (2**30, *rows.stride()[1:])).copy_(rows)


def beyond_two_billion(call):
    inputs = {name: far_apart(getattr(call, name)) for name in ("qkv", "a", "b")}
    return replace(call, **inputs, cache=Cache(far_apart(call.cache.conv), far_apart(call.cache.state)))


def test_slots_and_tokens_beyond_two_billion_elements(path, layers):
    layer = layers[-1]
    check(beyond_two_billion(layer.prefill([2, 1], slots=[1, 2])), path)
    check(beyond_two_billion(layer.decode(3, slots=[1, 0, 2])), path)
    check(beyond_two_billion(layer.speculate([3], 3, slots=[[2, 1, 0]])), path)


@pytest.fixture
def hopper(monkeypatch):
    """The GPU's choices, for a test to change. The interpreter takes them less what it cannot do."""
    if not (INTERPRETED or torch.cuda.is_available()):
        pytest.skip("needs a GPU or Triton's interpreter")
    from graft_kernels.triton import tiles

    target = tiles.Hopper()
    if INTERPRETED:
        target.float32_products, target.overlaps_launches = "ieee", False
    monkeypatch.setattr(tiles, "target", lambda device: target)
    return target


def test_triton_with_the_gpus_tiles_and_a_grid_too_large_for_one_launch(hopper, device):
    hopper.most_programs, hopper.processors, hopper.overlaps_launches = 5, 0.5, False
    layer = Layer(Heads(1, 128, 2, 128), torch.float16, strided=True, device=device)
    for call in (layer.prefill([70, 2, 9]), layer.decode(3), layer.speculate([6, 3], 6)):
        check(call, Path.TRITON)


@pytest.mark.parametrize(("dim", "state_dtype"), [(64, torch.float16), (128, torch.float16), (128, torch.float32)])
def test_triton_decodes_with_each_of_the_gpus_tiles(hopper, device, dim, state_dtype):
    call = Layer(Heads(1, dim, 1, dim), torch.float16, state_dtype, device=device).decode(3, slots=[2, 0, 1])
    used = set()
    for kib_a_processor in (30, 60, 100, 120, 240):
        hopper.processors = 3 * call.cache.state[0].nbytes / 1024 / kib_a_processor
        used.add(hopper.recurrent(3 * dim, dim * state_dtype.itemsize, span=1))
        check(call, Path.TRITON)
    assert len(used) >= 3


@settings(SEEDED, max_examples=3)
@given(data=st.data(), lengths=st.lists(st.sampled_from([0, 1, 63, 128, 129, 192, 200]), min_size=1, max_size=3))
def test_triton_with_prompts_cut_into_segments(hopper, device, data, lengths):
    hopper.segment = lambda tokens, programs, dtype: 64
    lengths.insert(data.draw(st.integers(0, len(lengths))), 257)
    slots = padded(data, torch.arange(len(lengths), 0, -1))
    has_state = [data.draw(st.booleans()) for _ in lengths]
    layer = data.draw(variants([Layer(Heads(1, 64, 2, 64), torch.float16, device=device)]))
    check(layer.prefill(lengths, slots=slots, has_state=has_state, spare_rows=70), Path.TRITON)


def test_triton_with_several_cut_prompts_that_remember(hopper, device):
    hopper.segment = lambda tokens, programs, dtype: 64
    layer = Layer(Heads(1, 64, 1, 64), torch.float16, decay=1e-4, device=device)
    call = layer.prefill([63, 257, 0, 192, 129], slots=[1, 2, 3, 4, 5], has_state=[True, True, True, False, True])
    call.cache.state[4] = torch.nan
    check(call, Path.TRITON)


def test_triton_keeps_a_long_memory_as_well_when_it_cuts(hopper, device):
    call = Layer(Heads(1, 64, 1, 64), torch.float16, decay=2e-6, device=device).prefill([260])
    call.b.sub_(7)  # With weaker updates still, both errors would be float32's last bits.
    expected, errors = recurrence(call), {}
    for segment in (None, 64):
        hopper.segment = lambda *_, segment=segment: segment
        (run := call.copy())(path=Path.TRITON)
        errors[segment] = error(run.cache.state, expected.state)
    assert errors[64] < 1.5 * errors[None]


def test_triton_cuts_a_long_prompt_with_few_heads(hopper, device):
    assert hopper.segment(520, 2, torch.float16) == 256
    check(Layer(Heads(1, 128, 1, 128), torch.float16, decay=1e-4, device=device).prefill([520]), Path.TRITON)


@pytest.mark.skipif(not INTERPRETED, reason="needs Triton's interpreter")
def test_triton_reaches_vectors_on_32_byte_boundaries(monkeypatch):
    # Ascend wants that, and its compiler does not check. The gates, one number a head, cannot have it.
    from triton.runtime.interpreter import InterpreterBuilder

    boundaries = set()

    def watch(name, mask_place):
        def access(builder, pointers, *rest):
            touched = torch.tensor(pointers.data[rest[mask_place].data.astype(bool)].astype(int))
            size = pointers.get_element_ty().primitive_bitwidth // 8
            if len(touched) >= 32 and size == 2:
                boundaries.update(touched[touched.diff(prepend=touched[:1]) != size].tolist())
            return original(builder, pointers, *rest)

        original = getattr(InterpreterBuilder, name)
        monkeypatch.setattr(InterpreterBuilder, name, access)

    watch("create_masked_load", 0)
    watch("create_masked_store", 1)
    layer = Layer(Heads(1, 64, 3, 64), torch.float16, torch.float16, bias=True, strided=True)
    for call in (layer.prefill([3, 67]), layer.decode(2), layer.speculate([1, 3], 3)):
        # All but the gates is float16, which is how the watch tells them apart.
        replace(call, a=call.a.float(), b=call.b.float())(path=Path.TRITON)
    assert {address % 32 for address in boundaries} == {0}
