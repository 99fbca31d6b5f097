// Arrays between the processes of an MPI job. It needs <mpi.h>, and kernelc compiles the files that move arrays with
// it, since a kernel packs what is strided or on a GPU. docs/mpi.md.
#pragma once
#include <kernelc/detail/mpi_calls.hpp>
#include <kernelc/detail/operands.hpp>

#include <functional>

namespace kc::mpi {

/// Stands for the neighbour that a rank at an edge lacks.
inline constexpr int nobody = MPI_PROC_NULL;

/// The indices [begin, end).
struct Part {
  Index begin, end;
  Index size() const { return end - begin; }
};

/// A group of ranks. Calls block, and a failure of MPI is an Error. A cheap handle, which does not own `handle`.
class Communicator {
 public:
  explicit Communicator(MPI_Comm handle) : handle_(handle) {
    detail::check_mpi(MPI_Comm_rank(handle, &rank_), "find this rank");
    detail::check_mpi(MPI_Comm_size(handle, &size_), "count the ranks");
  }

  MPI_Comm handle() const { return handle_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// This rank's run of `count` indices. The runs follow the order of ranks, and differ in size by at most 1.
  Part part_of(Index count) const {
    const auto start = [&](Index rank) { return count / size_ * rank + std::min(rank, count % size_); };
    return {start(rank_), start(rank_ + 1)};
  }

  /// Sends the elements of any view, in row-major order.
  template <class T, int Rank>
  void send(const Array<const T, Rank>& view, int to, int tag = 0) const {
    if (to == nobody) return;
    const auto values = packed(view);
    const detail::MpiType type(sizeof(T));
    detail::check_mpi(MPI_Send(values.host_span().data(), detail::mpi_count(view.size()), type, to, tag, handle_),
                      "send");
  }

  /// Fills any view. A message of another size is a ShapeError, and leaves the view as it was.
  template <class T, int Rank>
  void receive(const Array<T, Rank>& view, int from, int tag = 0) const {
    if (from == nobody) return;
    detail::MpiMessage message(from, tag, handle_);
    message.require_size(view.size(), sizeof(T));
    fill(view, [&](std::span<T> to) { message.receive(to.data(), view.size(), sizeof(T)); });
  }

  /// Sends one view and fills another, which it may overlap, so that a ring of ranks does not deadlock.
  template <class T, int Rank>
  void exchange(const std::type_identity_t<Array<const T, Rank>>& out, int to, const Array<T, Rank>& in, int from,
                int tag = 0) const {
    if (to == nobody) return receive(in, from, tag);
    const Array<const T, Rank> values = detail::overlap(out, in) ? detail::snapshot(out, {}) : packed(out);
    const detail::MpiSending sending(values.host_span().data(), out.size(), sizeof(T), to, tag, handle_);
    receive(in, from, tag);
  }

  /// On `Axis`, `a` has `width` ghost layers at each end. This fills them with the nearest real layers of the ranks
  /// `before` and `after`. Where that is `nobody`, they keep their values.
  template <int Axis = 0, class T, int Rank>
  void exchange_halo(const Array<T, Rank>& a, Index width, int before, int after) const {
    const Index extent = a.extent(Axis);
    if (width < 0 || width > extent / 3)
      throw ShapeError("exchange_halo: an extent of " + std::to_string(extent) + " has no room for two halos of " +
                       std::to_string(width) + " and as many real layers");
    const auto layers = [&](Index first) { return a.template slice<Axis>(first, first + width); };
    exchange(layers(extent - 2 * width), after, layers(0), before, halo_tag);
    exchange(layers(width), before, layers(extent - width), after, halo_tag);
  }

  /// The same, for ranks in a line.
  template <int Axis = 0, class T, int Rank>
  void exchange_halo(const Array<T, Rank>& a, Index width = 1) const {
    exchange_halo<Axis>(a, width, rank_ > 0 ? rank_ - 1 : nobody, rank_ + 1 < size_ ? rank_ + 1 : nobody);
  }

  /// Gives every rank the total of their values, in the order of ranks. `combine` is associative.
  template <detail::Storable T, class Combine = std::plus<>>
  T allreduce(T value, const Combine& combine = {}) const {
    detail::allreduce(std::span<T>(&value, 1), combine, handle_);
    return value;
  }

  /// The same for each element of any view, in place.
  template <class T, int Rank, class Combine = std::plus<>>
  void allreduce(const Array<T, Rank>& view, const Combine& combine = {}) const {
    require_same_everywhere("allreduce", view.shape());
    const Array<T, Rank> values = is_direct(view) ? view : detail::snapshot(view, {});
    detail::allreduce(values.host_span(), combine, handle_);
    if (!is_direct(view)) unpack(view, values);
  }

  /// On `root`, the ranks' views joined along their first axis, and elsewhere an empty array.
  template <class T, int Rank>
  Array<T, Rank> gather(const Array<const T, Rank>& view, int root = 0) const {
    Shape<Rank> shape = view.shape();
    shape[0] = 0;
    require_same_everywhere("gather", shape);
    std::vector<Index> rows(size_);
    detail::check_mpi(MPI_Allgather(view.shape().data(), 1, MPI_INT64_T, rows.data(), 1, MPI_INT64_T, handle_),
                      "gather");
    if (rank_ != root) return send(view, root, gather_tag), Array<T, Rank>();
    shape[0] = std::reduce(rows.begin(), rows.end());
    const Array<T, Rank> whole = empty<T>(shape);
    Index first = 0;
    for (int rank = 0; rank < size_; first += rows[rank++]) {
      const Array<T, Rank> part = whole.slice(first, first + rows[rank]);
      rank == root ? unpack(part, view) : receive(part, rank, gather_tag);
    }
    return whole;
  }

 private:
  static constexpr int halo_tag = 32767, gather_tag = 32766;  // The greatest that every MPI has.

  /// Whether MPI can use the view's own bytes. On a GPU that would fetch all of the array that it is a part of.
  template <class T, int Rank>
  static bool is_direct(const Array<const T, Rank>& view) {
    static const bool is_on_host = Device().capabilities().shares_host_memory;
    return is_on_host && view.is_contiguous();
  }

  template <class T, int Rank>
  static Array<const T, Rank> packed(const Array<const T, Rank>& view) {
    return is_direct(view) ? view : detail::snapshot(view, {});
  }

  template <class T, int Rank>
  static void unpack(const Array<T, Rank>& view, const Array<const T, Rank>& values) {
    detail::for_each_element(view.shape(), [&](auto... i) { view(i...) = values(i...); }, {.name = "unpack"});
  }

  template <class T, int Rank>
  static void fill(const Array<T, Rank>& view, const auto& write) {
    const Array<T, Rank> values = is_direct(view) ? view : empty<T>(view.shape());
    write(values.host_span());
    if (!is_direct(view)) unpack(view, values);
  }

  /// Throws on every rank, or on none.
  template <std::size_t Rank>
  void require_same_everywhere(std::string_view function, const std::array<Index, Rank>& shape) const {
    std::vector<std::array<Index, Rank>> all(size_);
    detail::check_mpi(MPI_Allgather(shape.data(), Rank, MPI_INT64_T, all.data(), Rank, MPI_INT64_T, handle_),
                      "compare shapes");
    for (const auto& other : all)
      if (other != all[0]) detail::refuse_shapes(function, all[0], other, "of two ranks differ");
  }

  MPI_Comm handle_;
  int rank_ = 0, size_ = 0;
};

/// All the ranks of the job. Make it once, before any device is used. It starts MPI unless the program has, and gives
/// this rank the GPU of its place on its machine, and its share of the cores.
class World : private detail::MpiSession, public Communicator {
 public:
  World() : Communicator(communicator()) {}
};

}  // namespace kc::mpi
