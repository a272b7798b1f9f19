// Winograd for windows larger than 3 x 3, in all three passes.
//
// A filter is cut into pieces of 3 x 3, and each piece becomes a filter of its own. Their results
// are then shifted by the pieces' places and added. SRResNet's last layer, 9 x 9 to 3 channels,
// becomes one of 3 x 3 to 27, which also fills the vectors that three channels would waste.
#include "kernels/conv/cpu/winograd_shapes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/large_window.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

class Pieces {
 public:
  explicit Pieces(const ConvProblem& problem) : whole_(problem), cut_(cut_into_pieces(problem)) {}

  /// Calls body(pieces' problem, first image) for a few images at a time, because the pieces'
  /// results are several times as large as the real ones.
  template <class Body>
  void for_some_images(const Body& body) const {
    constexpr int64_t kMostFloats = 3 << 20;
    const int64_t parts = std::min(cut_.batch, ceil_div(cut_.y().size(), kMostFloats));
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t first = cut_.batch * part / parts;
      ConvProblem some = cut_;
      some.batch = cut_.batch * (part + 1) / parts - first;
      body(some, first);
    }
  }

  Tensor cut_weights(const Tensor& w) const {
    Tensor cut = Tensor::zeros(cut_.w().shape());
    for_each_tap([&](int64_t whole_at, int64_t cut_at) HWY_ATTR {
      copy_floats(w.data() + whole_at, whole_.in_channels, cut.data() + cut_at);
    });
    return cut;
  }

  void join_weights(const Tensor& cut, OutputView<float> dw) const {
    for_each_tap([&, from = cut.data()](int64_t whole_at, int64_t cut_at) {
      for (int64_t c = 0; c < whole_.in_channels; ++c) dw.store(whole_at + c, from[cut_at + c]);
    });
  }

  /// Finishes y from the pieces' results for the images from `first` on.
  void shift_and_add(const Tensor& results, int64_t first, const Tensors& shared) const {
    const int64_t channels = whole_.out_channels;
    const int64_t row_floats = whole_.columns.output * channels;
    parallel_for(results.dim(0) * whole_.rows.output, [&](int64_t task) HWY_ATTR {
      const int64_t image = task / whole_.rows.output;
      std::vector<float> sums(row_floats);
      for_each_piece(image, task % whole_.rows.output, [&](const Overlap& overlap) HWY_ATTR {
        add_columns(results.data() + overlap.cut_at, cut_.out_channels, overlap.pixels,
                    sums.data() + overlap.column * channels, channels);
      });
      const Tensors tensors = shared;  // On the stack, its fields can stay in registers.
      const int64_t start = (first * whole_.rows.output + task) * row_floats;
      for (int64_t at = 0; at < row_floats; at += channels) {
        for_each_vector(0, channels, [&](auto d, int64_t k) HWY_ATTR {
          tensors.finish(d, hn::LoadU(d, sums.data() + at + k), start + at + k, k);
        });
      }
      tensors.finish_curve(kOneRun, start, row_floats);
    });
  }

  /// The transpose of that: the gradient of the pieces' results.
  Tensor spread(const Tensor& dy) const {
    const int64_t channels = whole_.out_channels;
    Tensor spread =
        Tensor::empty({dy.dim(0), cut_.rows.output, cut_.columns.output, cut_.out_channels});
    parallel_for(dy.dim(0) * cut_.rows.output, [&](int64_t task) HWY_ATTR {
      const int64_t image = task / cut_.rows.output;
      const int64_t cut_row = task % cut_.rows.output;
      std::fill_n(spread.data() + cut_.y().index(image, cut_row, 0, 0), cut_.y().index(0, 1, 0, 0),
                  0.0F);
      for (int64_t down = 0; down < pieces_along(whole_.rows); ++down) {
        const int64_t row = cut_row - shift(whole_.rows, cut_.rows, down);
        if (row < 0 || row >= whole_.rows.output) continue;
        for_each_across(image, cut_row, down, [&](const Overlap& overlap) HWY_ATTR {
          add_columns(dy.data() + whole_.y().index(image, row, overlap.column, 0), channels,
                      overlap.pixels, spread.data() + overlap.cut_at, cut_.out_channels);
        });
      }
    });
    return spread;
  }

 private:
  /// The pixels of a row of y that one piece's results reach, and where those results start.
  struct Overlap {
    int64_t column;
    int64_t pixels;
    int64_t cut_at;
  };

  /// From a position in y to that of a piece's result.
  static int64_t shift(const Axis& whole, const Axis& cut, int64_t piece) {
    return 3 * piece - whole.padding + cut.padding;
  }

  int64_t first_channel(int64_t down, int64_t across) const {
    return (down * pieces_along(whole_.columns) + across) * whole_.out_channels;
  }

  template <class Body>
  void for_each_across(int64_t image, int64_t cut_row, int64_t down, const Body& body) const {
    for (int64_t across = 0; across < pieces_along(whole_.columns); ++across) {
      const int64_t by = shift(whole_.columns, cut_.columns, across);
      const int64_t begin = std::max<int64_t>(0, -by);
      const int64_t end = std::min(whole_.columns.output, cut_.columns.output - by);
      if (begin < end)
        body({begin, end - begin,
              cut_.y().index(image, cut_row, begin + by, first_channel(down, across))});
    }
  }

  template <class Body>
  void for_each_piece(int64_t image, int64_t row, const Body& body) const {
    for (int64_t down = 0; down < pieces_along(whole_.rows); ++down) {
      const int64_t cut_row = row + shift(whole_.rows, cut_.rows, down);
      if (cut_row >= 0 && cut_row < cut_.rows.output) for_each_across(image, cut_row, down, body);
    }
  }

  template <class Body>
  void for_each_tap(const Body& body) const {
    for (int64_t k = 0; k < whole_.out_channels; ++k) {
      for (int64_t r = 0; r < whole_.rows.taps; ++r) {
        for (int64_t s = 0; s < whole_.columns.taps; ++s)
          body(whole_.w().index(k, r, s, 0),
               cut_.w().index(first_channel(r / 3, s / 3) + k, r % 3, s % 3, 0));
      }
    }
  }

  /// Adds y's channels of each pixel. The loop over a few channels goes outside, where it is cheap.
  void add_columns(const float* from, int64_t from_step, int64_t pixels, float* to,
                   int64_t to_step) const {
    for_each_vector(0, whole_.out_channels, [=](auto d, int64_t k) HWY_ATTR {
#pragma GCC unroll 4
      for (int64_t i = 0; i < pixels; ++i)
        store(d, hn::LoadU(d, from + i * from_step + k), to + i * to_step + k, /*accumulate=*/true);
    });
  }

  const ConvProblem& whole_;
  ConvProblem cut_;
};

template <class Pass>
Tensor weights_of(const Pass& call, const Pieces& pieces) {
  return prepared_weights(correlation_of_group(call.problem, 0), Tensors(call), WeightForm::Pieces,
                          [&]() HWY_ATTR { return pieces.cut_weights(call.w); });
}

void forward_in_pieces(const ConvForward& call, const Context& context) {
  const Pieces pieces(call.problem);
  const Tensor weights = weights_of(call, pieces);
  pieces.for_some_images([&](const ConvProblem& some, int64_t first) HWY_ATTR {
    const Tensor results = Tensor::empty(some.y().shape());
    winograd::forward({some, {}, call.x.rows(first, some.batch), weights, {}, results}, context);
    pieces.shift_and_add(results, first, Tensors(call));
  });
}

void data_gradient_in_pieces(const ConvDataGradient& call, const Context& context) {
  const Pieces pieces(call.problem);
  const Tensor weights = weights_of(call, pieces);
  pieces.for_some_images([&](const ConvProblem& some, int64_t first) HWY_ATTR {
    winograd::data_gradient({some,
                             pieces.spread(call.dy.rows(first, some.batch)),
                             weights,
                             {call.dx.tensor.rows(first, some.batch), call.dx.accumulate}},
                            context);
  });
}

void weight_gradient_in_pieces(const ConvWeightGradient& call, const Context& context) {
  const Pieces pieces(call.problem);
  const Tensor sums = Tensor::empty(cut_into_pieces(call.problem).w().shape());
  pieces.for_some_images([&](const ConvProblem& some, int64_t first) HWY_ATTR {
    winograd::weight_gradient({some,
                               call.x.rows(first, some.batch),
                               pieces.spread(call.dy.rows(first, some.batch)),
                               {sums, first > 0}},
                              context);
  });
  pieces.join_weights(sums, OutputView<float>(call.dw));
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward_in_pieces);
HWY_EXPORT(data_gradient_in_pieces);
HWY_EXPORT(weight_gradient_in_pieces);

template <class Pass>
bool has_large_window(const Pass& call) {
  const auto is_large = [](const Axis& axis) {
    return axis.taps > 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return is_large(call.problem.rows) && is_large(call.problem.columns) && call.problem.groups == 1;
}

/// Each of the pieces' results goes through memory, so it must stand for many products. A window of
/// 4 x 4 would be padded to more than twice its size.
template <class Pass>
bool pieces_pay(const Pass& call) {
  const ConvProblem& p = call.problem;
  const Pass cut{.problem = cut_into_pieces(p)};
  return p.in_channels >= 32 && std::min(p.rows.taps, p.columns.taps) > 4 &&
         cut.problem.out_channels <= 512 && winograd_pays(cut);
}

template <class Pass>
Pass example(Example& draw) {
  const Size2 taps(draw.pick({4, 5, 7, 9}), draw.pick({5, 6, 9}));
  const ConvGeometry geometry{.padding = {draw.pick<int64_t>({0, taps.height / 2, taps.height}),
                                          draw.pick<int64_t>({1, taps.width / 2, taps.width / 2})}};
  const int64_t inputs = draw.pick({16, 24});
  const Shape input{draw.integer(1, 2), taps.height + draw.integer(0, 6),
                    taps.width + draw.integer(0, 6), inputs};
  return Pass::example_for(
      ConvProblem::from(input, {draw.pick({1, 3, 3, 9, 16}), taps.height, taps.width, inputs},
                        geometry),
      draw);
}

template <class Pass>
Variant<Pass> in_pieces(void (*launch)(const Pass&, const Context&),
                        double tolerance = kTolerance) {
  return {.name = "winograd_pieces",
          .rung = 4,
          .supports = has_large_window,
          .launch = launch,
          .tolerance = tolerance,
          .example = example<Pass>,
          .is_worthwhile = pieces_pay};
}

const Row<ConvForward> forward_row(in_pieces<ConvForward>(FOVEA_SIMD(forward_in_pieces)));
const Row<ConvDataGradient> data_gradient_row(
    in_pieces<ConvDataGradient>(FOVEA_SIMD(data_gradient_in_pieces)));
const Row<ConvWeightGradient> weight_gradient_row(
    in_pieces<ConvWeightGradient>(FOVEA_SIMD(weight_gradient_in_pieces), kWinogradWeightTolerance));

}  // namespace
}  // namespace fovea::kernels
#endif
