import numpy as np
import warp as wp

wp.config.log_level = wp.LOG_WARNING


@wp.kernel
def lengths(points: wp.array(dtype=wp.vec3), out: wp.array(dtype=float), total: wp.array(dtype=int)):
    out[wp.tid()] = wp.length(points[wp.tid()])
    wp.atomic_add(total, 0, 1)


@wp.kernel
def count_boxes(tree: wp.uint64, points: wp.array(dtype=wp.vec3), out: wp.array(dtype=int)):
    query, box = wp.bvh_query_aabb(tree, points[wp.tid()], points[wp.tid()]), int(0)  # noqa: RUF046, UP018 (a variable)
    while wp.bvh_query_next(query, box):
        out[wp.tid()] += 1


given = np.random.default_rng(1).random((1000, 3), np.float32)
with wp.ScopedDevice("cuda:0"):
    found, count = wp.zeros(1000, dtype=float), wp.zeros(1, dtype=int)
    wp.launch(lengths, 1000, [wp.array(given, dtype=wp.vec3), found, count])
    np.testing.assert_allclose(found.numpy(), np.linalg.norm(given, axis=1), rtol=1e-6)
    assert count.numpy()[0] == 1000

    # These are Warp's own prebuilt kernels.
    numbers = np.random.default_rng(2).integers(0, 999, 5000, np.int32)
    keys, sums = wp.array(np.tile(numbers, 2), dtype=int), wp.zeros(5000, dtype=int)
    order = wp.array(np.arange(10000), dtype=int)
    wp.utils.array_scan(keys[:5000], sums)
    wp.utils.radix_sort_pairs(keys, order, 5000)
    np.testing.assert_array_equal(sums.numpy(), numbers.cumsum())
    np.testing.assert_array_equal(order.numpy()[:5000], numbers.argsort(kind="stable"))
    np.testing.assert_allclose(wp.utils.array_sum(found), found.numpy().sum(), rtol=1e-5)
    np.testing.assert_allclose(wp.utils.array_inner(found, found), (given**2).sum(), rtol=1e-5)
    assert (wp.full(99, 7.5, dtype=wp.vec3).numpy() == 7.5).all()
    points, near = wp.array(given, dtype=wp.vec3), wp.zeros(1000, dtype=int)
    tree = wp.Bvh(points, wp.array(given + 0.1, dtype=wp.vec3))
    wp.launch(count_boxes, 1000, [tree.id, points, near])
    inside = (given[:, None] >= given) & (given[:, None] <= given + 0.1)
    np.testing.assert_array_equal(near.numpy(), inside.all(axis=2).sum(axis=1))
print("ok")
