"""The gradients of sac/losses.py, derived by hand, and Adam, as loops that Numba compiles.

A 128 by 128 product takes about as long as autograd spends on recording it. Here BLAS does the
products, and all that lies between two of them is one pass over the activations.

A network is a flat float32 vector that holds each layer's weight and then its bias, as torch orders
them, together with the `widths` of its input and its layers. A twin critic is two such vectors end
to end. Numba renews its cache only when a function's own file changes, so they all share this one.
"""

import math
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (Numba's BLAS must load before threads are limited)
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32 as f32
from numpy import ndarray
from threadpoolctl import threadpool_info

from brigade_numba import Function, compiled

LOG_STD_MIN, LOG_STD_MAX = f32(-5), f32(1)
_LAYER_NORM_EPSILON = f32(1e-5)
_BETA_1, _BETA_2, _ADAM_EPSILON = 0.9, 0.999, f32(1e-8)
_NEGLIGIBLE = f32(1e-30)
"""Smaller moments become zero. They would decay into subnormal floats, which are very slow."""
# A plain Python number would turn the arithmetic around it into float64.
_ZERO, _HALF, _ONE, _TWO = f32(0), f32(0.5), f32(1), f32(2)
_LOG_PROB_CONSTANT = f32(-0.5 * math.log(2 * math.pi) - 2 * math.log(2))

_BLAS = set() if numba.config.DISABLE_JIT else {i.get("architecture") for i in threadpool_info()}
"""The kernels that OpenBLAS uses. They repack both matrices before a product, which is slow for
small ones. Blocks and patches are two ways round that, and both need compiled code."""
_SMALL_PRODUCT = 100**3
"""With AVX-512, OpenBLAS is a quarter quicker at a product of at most so many multiplications,
since it then doesn't repack the matrices. So a somewhat larger one is done in blocks of rows."""
_IN_BLOCKS = bool(_BLAS & {"SkylakeX", "Cooperlake", "SapphireRapids"})
_FEWEST_ROWS = 32
"""Smaller blocks than this cost more than they save."""
_IN_PATCHES = bool(_BLAS & {"Haswell", "Zen"})
"""With AVX2, OpenBLAS always repacks, which is a quarter of a small product's time. So a layer
of up to `_SMALL_LAYER` weights is multiplied here instead, in patches that fit the registers."""
_SMALL_LAYER, _PATCH_ROWS, _PATCH_COLUMNS = 128 * 128, 6, 16
_TILE = 8
"""A matrix is transposed in squares of this side."""

_LINE = 16
"""The numbers in one line of the processor's cache."""
_VALUES, _ACTIVE, _FACTORS = range(3)
_PLAIN: Any = np.bool_(False)
"""The actor has no LayerNorm. A literal `False` would have Numba compile each pass twice."""


def workspace(passes: int, rows: int, widths: ndarray) -> ndarray:
    """Room for so many forward passes. A pass's `trace` is what its backward pass needs of each
    layer. Without LayerNorm that is its output, in `_VALUES`. With it, `_VALUES` has the normalised
    rows, `_FACTORS` what they were scaled by, and `_ACTIVE` the output of the ReLU.

    Arrays that were made afresh in each call would cost a sixth of its time in page faults.
    """
    shape = passes, len(widths) - 1, 3, rows * max(widths.tolist())
    room = np.empty(math.prod(shape) + _LINE, f32)
    start = -(room.ctypes.data // room.itemsize) % _LINE  # a load across two cache lines is slower
    return room[start : start + math.prod(shape)].reshape(shape)


def _compiled(function: Function) -> Function:
    """Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.

    Helpers are inlined. Otherwise each caller would hold a copy, which may round in its own way,
    and the copy that runs would depend on which was compiled or loaded first.
    """
    options = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
    is_helper = function.__name__.startswith("_")
    return compiled(function, (_IN_BLOCKS, _IN_PATCHES), forceinline=is_helper, **options)


@_compiled
def critic_gradients(
    actor: ndarray,
    actor_widths: ndarray,
    critics: ndarray,
    target_critics: ndarray,
    widths: ndarray,
    layer_norm: bool,
    batch: tuple[ndarray, ndarray, ndarray, ndarray, ndarray],
    noise: ndarray,
    alpha: float,
    gradients: ndarray,
    traces: ndarray,
) -> tuple[float, float, ndarray]:
    """Writes both critics' `gradients`, and returns their losses and their targets."""
    states, actions, returns, discounts, next_states = batch
    size, trace = len(states), traces[0]
    outputs = _forward(actor, actor_widths, _PLAIN, next_states, trace)
    next_actions, _, log_probs = _squash(outputs, noise)
    inputs = _side_by_side(next_states, next_actions)
    first = _forward(_twin(target_critics, 0), widths, layer_norm, inputs, trace).copy()
    second = _forward(_twin(target_critics, 1), widths, layer_norm, inputs, trace)
    targets = np.empty(size, f32)
    for row in range(size):
        next_value = min(first[row, 0], second[row, 0]) - alpha * log_probs[row]
        targets[row] = returns[row] + discounts[row] * next_value

    inputs, losses = _side_by_side(states, actions), np.zeros(2)
    for twin in range(2):
        critic = _twin(critics, twin)
        d = _forward(critic, widths, layer_norm, inputs, trace)
        for row in range(size):
            error = d[row, 0] - targets[row]
            losses[twin] += f32(error * error) / size
            d[row, 0] = 2 * error / size
        _backward(critic, widths, layer_norm, inputs, trace, d, _twin(gradients, twin))
    return losses[0], losses[1], targets


@_compiled
def actor_gradients(
    actor: ndarray,
    actor_widths: ndarray,
    critics: ndarray,
    widths: ndarray,
    layer_norm: bool,
    batch: tuple[ndarray, ndarray, ndarray, int],
    noise: ndarray,
    alpha: float,
    imitation: tuple[float, float, float],
    ramp: tuple[float, float],
    gradients: ndarray,
    traces: ndarray,
) -> tuple[float, float]:
    """Writes the actor's `gradients`, and returns its loss and its entropy.

    `batch` holds the states, the actions taken, the critics' targets, and the number of leading
    rows that are demonstrations. `imitation` holds three weights: of all demonstrated actions, of
    those with an advantage, and of its own with one. `ramp` holds the advantage at which an action
    begins to count, and how much more it needs to count in full.
    """
    (states, taken, targets, shown), (size, action_size) = batch, noise.shape
    outputs = _forward(actor, actor_widths, _PLAIN, states, traces[2])
    actions, log_std, log_probs = _squash(outputs, noise)
    inputs = _side_by_side(states, actions)
    first = _forward(_twin(critics, 0), widths, layer_norm, inputs, traces[0])
    second = _forward(_twin(critics, 1), widths, layer_norm, inputs, traces[1])

    d, value, entropy = np.empty_like(outputs), 0.0, 0.0
    for twin in range(2):  # each row's gradient flows through the lower of its two critics only
        lower = np.array([row for row in range(size) if (second[row, 0] < first[row, 0]) == twin])
        critic, values = _twin(critics, twin), second if twin else first
        slopes = _input_gradient(critic, widths, layer_norm, traces[twin], lower, action_size)
        for place, row in enumerate(lower):
            value, entropy = value + values[row, 0] / size, entropy - log_probs[row] / size
            for i in range(action_size):
                # The log-probability's slope is 2 tanh in the unsquashed action, and -1 in log_std.
                action, spread = actions[row, i], log_std[row, i]
                d[row, i] = (2 * alpha * action - slopes[place, i] * (1 - action * action)) / size
                d_log_std = d[row, i] * math.exp(spread) * noise[row, i] - alpha / size
                bounds = (spread - LOG_STD_MIN) * (LOG_STD_MAX - spread)
                d[row, action_size + i] = d_log_std * bounds / (LOG_STD_MAX - LOG_STD_MIN)

    weights, (plain, of_shown, of_own) = np.empty(size), imitation
    for row in range(size):
        advantage = targets[row] - (first[row, 0] + second[row, 0]) / 2
        share = min(max((advantage - ramp[0]) / ramp[1], 0.0), 1.0) / size
        weights[row] = plain / shown + of_shown * share if row < shown else of_own * share
    loss = -alpha * entropy - value + _add_imitation(outputs, taken, weights, d)
    _backward(actor, actor_widths, _PLAIN, states, traces[2], d, gradients)
    return loss, entropy


@_compiled
def imitation_gradients(
    actor: ndarray,
    widths: ndarray,
    states: ndarray,
    shown: ndarray,
    gradients: ndarray,
    traces: ndarray,
) -> float:
    """Writes the actor's `gradients` for behaviour cloning, and returns that loss."""
    outputs = _forward(actor, widths, _PLAIN, states, traces[0])
    d = np.zeros_like(outputs)
    loss = _add_imitation(outputs, shown, np.full(len(shown), 1 / len(shown)), d)
    _backward(actor, widths, _PLAIN, states, traces[0], d, gradients)
    return loss


@_compiled
def sample(
    actor: ndarray, widths: ndarray, states: ndarray, noise: ndarray, traces: ndarray
) -> ndarray:
    """The actor's actions in these states."""
    return _squash(_forward(actor, widths, _PLAIN, states, traces[0]), noise)[0]


@_compiled
def adam(
    weights: ndarray, gradients: ndarray, mean: ndarray, variance: ndarray, steps: float, lr: float
) -> None:
    """Adam's step with the number `steps`, counted from 1."""
    rate, unbias = f32(lr / (1 - _BETA_1**steps)), f32((1 - _BETA_2**steps) ** -0.5)
    for i in range(len(weights)):
        first = mean[i] + f32(1 - _BETA_1) * (gradients[i] - mean[i])
        second = variance[i] + f32(1 - _BETA_2) * (gradients[i] * gradients[i] - variance[i])
        mean[i] = _ZERO if abs(first) < _NEGLIGIBLE else first
        variance[i] = _ZERO if second < _NEGLIGIBLE else second
        weights[i] -= rate * first / (math.sqrt(second) * unbias + _ADAM_EPSILON)


@_compiled
def follow(follower: ndarray, leader: ndarray, rate: float) -> None:
    """Moves `follower` by this share of the way to `leader`."""
    for i in range(len(follower)):
        follower[i] += f32(rate) * (leader[i] - follower[i])


@_compiled
def _forward(
    network: ndarray, widths: ndarray, layer_norm: bool, x: ndarray, trace: ndarray
) -> ndarray:
    """The output of `networks.mlp` for the rows of `x`. It lies in `trace`."""
    rows, last = len(x), len(widths) - 2
    for layer in range(last + 1):
        (weight, bias), width = _layer(network, widths, layer), widths[layer + 1]
        x = _output_product(x, weight, _table(trace[layer, _VALUES], rows, width))
        if layer_norm and layer < last:
            x = _normalise(x, bias, trace[layer])
        else:
            floor = _ZERO if layer < last else f32(-np.inf)
            for row in range(rows):
                for i in range(width):
                    value = x[row, i] + bias[i]
                    x[row, i] = floor if value < floor else value
    return x


@_compiled
def _normalise(sums: ndarray, bias: ndarray, layer_trace: ndarray) -> ndarray:
    """Adds the bias and applies LayerNorm to `sums` in place, and returns their ReLU."""
    rows, width = sums.shape
    active = _table(layer_trace[_ACTIVE], rows, width)
    for row in range(rows):
        values, centre, squares = sums[row], _ZERO, _ZERO
        for i in range(width):
            centre += values[i] + bias[i]
        centre /= f32(width)
        for i in range(width):
            squares += (values[i] + bias[i] - centre) ** 2
        factor = _ONE / math.sqrt(squares / f32(width) + _LAYER_NORM_EPSILON)
        for i in range(width):
            values[i] = value = (values[i] + bias[i] - centre) * factor
            active[row, i] = _ZERO if value < _ZERO else value
        layer_trace[_FACTORS, row] = factor
    return active


@_compiled
def _backward(
    network: ndarray,
    widths: ndarray,
    layer_norm: bool,
    x: ndarray,
    trace: ndarray,
    d: ndarray,
    out: ndarray,
) -> None:
    """Writes the weights' gradients to `out`, given the gradient `d` at the output for `x`."""
    rows, outputs = np.arange(len(d)), _ACTIVE if layer_norm else _VALUES
    for layer in range(len(widths) - 2, -1, -1):
        weight_gradient, bias_gradient = _layer(out, widths, layer)
        inputs = _table(trace[layer - 1, outputs], len(x), widths[layer]) if layer else x
        _gradient_product(d, inputs, weight_gradient)
        for i in range(len(bias_gradient)):
            bias_gradient[i] = 0
        for row in range(len(d)):
            for i in range(len(bias_gradient)):
                bias_gradient[i] += d[row, i]
        if layer:
            d = _back_through(network, widths, layer_norm, trace, layer, d, rows)


@_compiled
def _input_gradient(
    critic: ndarray, widths: ndarray, layer_norm: bool, trace: ndarray, rows: ndarray, last: int
) -> ndarray:
    """The slope of a critic's value in its `last` inputs, for these rows of the forward pass."""
    d = np.ones((len(rows), 1), f32)
    for layer in range(len(widths) - 2, 0, -1):
        d = _back_through(critic, widths, layer_norm, trace, layer, d, rows)
    weight = _layer(critic, widths, 0)[0][:, -last:].copy()
    return np.dot(d, weight, np.empty((len(rows), last), f32))


@_compiled
def _back_through(
    network: ndarray,
    widths: ndarray,
    layer_norm: bool,
    trace: ndarray,
    layer: int,
    d: ndarray,
    rows: ndarray,
) -> ndarray:
    """Takes `d` from a linear layer's output back to that of the one before. The result lies in
    that layer's `_ACTIVE` room."""
    before, width = trace[layer - 1], widths[layer]
    d = _product(d, _layer(network, widths, layer)[0], _table(before[_ACTIVE], len(d), width))
    for place, row in enumerate(rows):
        slopes, values = d[place], before[_VALUES, row * width : (row + 1) * width]
        mean = along = _ZERO
        for i in range(width):
            slopes[i] = slope = slopes[i] if values[i] > _ZERO else _ZERO
            mean, along = mean + slope, along + slope * values[i]
        if layer_norm:
            mean, along, factor = mean / f32(width), along / f32(width), before[_FACTORS, row]
            for i in range(width):
                slopes[i] = (slopes[i] - mean - values[i] * along) * factor
    return d


@_compiled
def _squash(outputs: ndarray, noise: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The actions, log standard deviations and log-probabilities of `networks.squashed_sample`."""
    size, action_size = noise.shape
    actions, log_std, log_probs = np.empty_like(noise), np.empty_like(noise), np.zeros(size, f32)
    for row in range(size):
        for i in range(action_size):
            sigmoid = _ONE / (_ONE + math.exp(-outputs[row, action_size + i]))
            log_std[row, i] = spread = LOG_STD_MIN + (LOG_STD_MAX - LOG_STD_MIN) * sigmoid
            unsquashed = outputs[row, i] + math.exp(spread) * noise[row, i]
            # One exponential gives both the tanh and, finite even where that saturates, its slope.
            decay = math.exp(-_TWO * abs(unsquashed))
            actions[row, i] = math.copysign((_ONE - decay) / (_ONE + decay), unsquashed)
            squashing = _TWO * (abs(unsquashed) + math.log(_ONE + decay))
            log_probs[row] += squashing - _HALF * noise[row, i] ** 2 - spread + _LOG_PROB_CONSTANT
    return actions, log_std, log_probs


@_compiled
def _add_imitation(outputs: ndarray, taken: ndarray, weights: ndarray, d: ndarray) -> float:
    """The likeliest actions' mean squared errors, summed with these weights on the rows. It adds
    its gradient to `d`."""
    loss, action_size = 0.0, taken.shape[1]
    for row, weight in enumerate(weights):
        for i in range(action_size if weight else 0):
            likeliest = _ONE - _TWO / (_ONE + math.exp(_TWO * outputs[row, i]))  # tanh
            error = likeliest - taken[row, i]
            loss += weight * error * error / action_size
            d[row, i] += weight * 2 * error * (1 - likeliest * likeliest) / action_size
    return loss


@_compiled
def _product(x: ndarray, matrix: ndarray, out: ndarray) -> ndarray:
    """`x @ matrix`, which it writes to `out`."""
    if _suits_patches(out, matrix.size):
        return _patched_product(x, matrix, out)
    block = _block(len(x), matrix.size)
    for start in range(0, len(x), block):
        np.dot(x[start : start + block], matrix, out[start : start + block])
    return out


@_compiled
def _output_product(x: ndarray, weight: ndarray, out: ndarray) -> ndarray:
    """`x @ weight.T`, which it writes to `out`. Blocks and patches need that transpose copied."""
    whole = _block(len(x), weight.size) == len(x) and not _suits_patches(out, weight.size)
    if whole or min(weight.shape) < _TILE:
        return np.dot(x, weight.T, out)
    return _product(x, _transposed(weight), out)


@_compiled
def _gradient_product(d: ndarray, x: ndarray, out: ndarray) -> ndarray:
    """`d.T @ x`, which it writes to `out`."""
    if _suits_patches(out, out.size):
        return _patched_product(d.T, x, out)
    block = _block(len(x), out.size)
    np.dot(d[:block].T, x[:block], out)
    total, part = out.ravel(), np.empty_like(out)
    for start in range(block, len(x), block):
        more = np.dot(d[start : start + block].T, x[start : start + block], part).ravel()
        for i in range(len(total)):
            total[i] += more[i]
    return out


@_compiled
def _block(rows: int, weights: int) -> int:
    """How many of these rows to multiply at a time, by a matrix of so many weights."""
    most = _SMALL_PRODUCT // weights // 16 * 16  # rounded down to a multiple of 16
    block = min(rows, most) if _IN_BLOCKS and most >= _FEWEST_ROWS else rows
    return max(block, 1)  # a critic may be the lower one in no row at all


@_compiled
def _suits_patches(out: ndarray, weights: int) -> bool:
    """Whether to work out this product in patches, for a layer of so many weights."""
    rows, columns = out.shape
    fits = rows >= _PATCH_ROWS and columns >= _PATCH_COLUMNS
    return _IN_PATCHES and fits and weights <= _SMALL_LAYER


@_compiled
def _patched_product(left: ndarray, right: ndarray, out: ndarray) -> ndarray:
    """`left @ right`, for an `out` of at least one patch. The last patches may overlap.

    Nothing checks that `right` and `out` are C-contiguous, or that `out` has memory of its own.
    """
    rows, columns = out.shape
    for row in range(0, rows, _PATCH_ROWS):
        for column in range(0, columns, _PATCH_COLUMNS):
            i, j = min(row, rows - _PATCH_ROWS), min(column, columns - _PATCH_COLUMNS)
            _multiply_patch(left, right, out, i, j)
    return out


@intrinsic
def _multiply_patch(_: Any, left: Any, right: Any, out: Any, i: Any, j: Any) -> Any:
    """`out[i : i + 6, j : j + 16] = left[i : i + 6] @ right[:, j : j + 16]`. Each row's sums stay
    in vector registers throughout, which Numba does not arrange by itself."""
    vector = ir.VectorType(ir.FloatType(), _PATCH_COLUMNS)
    all_first = ir.VectorType(ir.IntType(32), _PATCH_COLUMNS)(None)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        x, matrix, result, i, j = arguments
        rows = [builder.add(i, i.type(row)) for row in range(_PATCH_ROWS)]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        depth = builder.extract_value(context.make_array(right)(context, builder, matrix).shape, 0)
        with cgutils.for_range(builder, depth) as loop:
            k = loop.index
            line = builder.load(_address(context, builder, right, matrix, k, j, vector), align=4)
            for row, total in zip(rows, sums, strict=True):
                number = builder.load(_address(context, builder, left, x, row, k, vector.element))
                first = builder.insert_element(vector(None), number, i.type(0))
                term = builder.fmul(builder.shuffle_vector(first, first, all_first), line)
                builder.store(builder.fadd(builder.load(total), term), total)
        for row, total in zip(rows, sums, strict=True):
            address = _address(context, builder, out, result, row, j, vector)
            builder.store(builder.load(total), address, align=4)

    return numba.void(left, right, out, i, j), generate


@_compiled
def _transposed(matrix: ndarray) -> ndarray:
    """A quicker `matrix.T.copy()`, for sides of at least `_TILE`. The last tiles may overlap."""
    rows, columns = matrix.shape
    result = np.empty((columns, rows), f32)
    for column in range(0, columns, _TILE):
        for row in range(0, rows, _TILE):
            _transpose_tile(matrix, result, min(row, rows - _TILE), min(column, columns - _TILE))
    return result


@intrinsic
def _transpose_tile(_: Any, source: Any, target: Any, i: Any, j: Any) -> Any:
    """`target[j : j + 8, i : i + 8] = source[i : i + 8, j : j + 8].T`, in vector instructions that
    Numba does not find by itself. Three times, they interleave the upper rows with the lower."""
    vector, half = ir.VectorType(ir.FloatType(), _TILE), _TILE // 2
    orders = [
        ir.VectorType(ir.IntType(32), _TILE)([k + side for k in part for side in (0, _TILE)])
        for part in (range(half), range(half, _TILE))
    ]

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def addresses(kind: Any, array: Any, top: Any, left: Any) -> Iterator[Any]:
            for offset in range(_TILE):
                row = builder.add(top, top.type(offset))
                yield _address(context, builder, kind, array, row, left, vector)

        read, written, i, j = arguments
        rows = [builder.load(address, align=4) for address in addresses(source, read, i, j)]
        for _ in range(3):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in orders]
        for row, address in zip(rows, addresses(target, written, j, i), strict=True):
            builder.store(row, address, align=4)

    return numba.void(source, target, i, j), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, i: Any, j: Any, of: Any) -> Any:
    """In an intrinsic, the address of `array[i, j]`, as that `of` a number or a vector."""
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, [i, j])
    return builder.bitcast(first, of.as_pointer())


@_compiled
def _table(room: ndarray, rows: int, columns: int) -> ndarray:
    return room[: rows * columns].reshape(rows, columns)


@_compiled
def _layer(network: ndarray, widths: ndarray, layer: int) -> tuple[ndarray, ndarray]:
    """Views of a layer's weight and bias."""
    start = 0
    for earlier in range(layer):
        start += (widths[earlier] + 1) * widths[earlier + 1]
    inputs, outputs = widths[layer], widths[layer + 1]
    middle = start + inputs * outputs
    return network[start:middle].reshape(outputs, inputs), network[middle : middle + outputs]


@_compiled
def _twin(critics: ndarray, twin: int) -> ndarray:
    half = len(critics) // 2
    return critics[twin * half : (twin + 1) * half]


@_compiled
def _side_by_side(states: ndarray, actions: ndarray) -> ndarray:
    """As `np.hstack`, whose compiled form is slow both to compile and to run."""
    width = states.shape[1]
    joined = np.empty((len(states), width + actions.shape[1]), f32)
    for row in range(len(states)):
        for i in range(width):
            joined[row, i] = states[row, i]
        for i in range(actions.shape[1]):
            joined[row, width + i] = actions[row, i]
    return joined
