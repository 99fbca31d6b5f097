// MPI's C interface, with exceptions and destructors.
#pragma once
#include <mpi.h>
#include <sched.h>
#include <kernelc/device.hpp>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <exception>
#include <memory>
#include <span>

namespace kc::detail {

/// `action` completes "MPI could not ...".
inline void check_mpi(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(std::string("MPI could not ") + action + ": " + text.data());
}

inline int mpi_count(Index count) {
  if (count > INT_MAX)
    throw ShapeError("a message holds at most " + std::to_string(INT_MAX) + " elements, not " + std::to_string(count));
  return static_cast<int>(count);
}

/// An element as so many bytes.
class MpiType : NonCopyable {
 public:
  explicit MpiType(std::size_t size) {
    check_mpi(MPI_Type_contiguous(static_cast<int>(size), MPI_BYTE, &type_), "describe an element");
    check_mpi(MPI_Type_commit(&type_), "describe an element");
  }
  ~MpiType() { MPI_Type_free(&type_); }

  operator MPI_Datatype() const { return type_; }  // NOLINT(*-explicit-*)

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

/// A send that goes on until this is destroyed.
class MpiSending : NonCopyable {
 public:
  MpiSending(const void* from, Index count, std::size_t element_size, int to, int tag, MPI_Comm group) {
    check_mpi(MPI_Isend(from, mpi_count(count), MpiType(element_size), to, tag, group, &request_), "send");
  }
  ~MpiSending() { MPI_Wait(&request_, MPI_STATUS_IGNORE); }

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
};

/// A message that has arrived, and is not yet read.
class MpiMessage {
 public:
  MpiMessage(int from, int tag, MPI_Comm group) {
    check_mpi(MPI_Mprobe(from, tag, group, &message_, &status_), "receive");
    check_mpi(MPI_Get_elements_x(&status_, MPI_BYTE, &bytes_), "receive");
  }

  /// A message of another size is dropped, so that its sender goes on.
  void require_size(Index count, std::size_t element_size) {
    const auto size = static_cast<Index>(element_size);
    if (bytes_ == count * size) return;
    const Index dropped = divide_up(bytes_, size);
    receive(std::vector<std::byte>(dropped * size).data(), dropped, element_size);
    throw ShapeError("rank " + std::to_string(status_.MPI_SOURCE) + " sent " + std::to_string(bytes_) +
                     " bytes, and the view takes " + std::to_string(count * size));
  }

  void receive(void* to, Index count, std::size_t element_size) {
    check_mpi(MPI_Mrecv(to, mpi_count(count), MpiType(element_size), &message_, MPI_STATUS_IGNORE), "receive");
  }

 private:
  MPI_Message message_ = MPI_MESSAGE_NULL;
  MPI_Status status_{};
  MPI_Count bytes_ = 0;
};

template <class T, class Combine>
void allreduce(std::span<T> values, const Combine& combine, MPI_Comm group) {
  static thread_local const Combine* current = nullptr;  // MPI passes its operations no context.
  current = &combine;
  const auto apply = [](void* earlier, void* later, int* count, MPI_Datatype*) noexcept {
    for (int i = 0; i < *count; ++i) {
      T* total = static_cast<T*>(later) + i;
      std::construct_at(total, static_cast<T>((*current)(static_cast<const T*>(earlier)[i], *total)));
    }
  };
  const int count = mpi_count(static_cast<Index>(values.size()));
  const MpiType type(sizeof(T));
  // MPI has faster algorithms for an operation that commutes.
  constexpr bool commutes =
      std::is_arithmetic_v<T> && (std::is_same_v<Combine, std::plus<>> || std::is_same_v<Combine, std::plus<T>>);
  MPI_Op operation = MPI_OP_NULL;
  check_mpi(MPI_Op_create(apply, commutes, &operation), "reduce");
  const int status = MPI_Allreduce(MPI_IN_PLACE, values.data(), count, type, operation, group);
  MPI_Op_free(&operation);
  check_mpi(status, "reduce");
}

/// Keeps MPI running, with a copy of its world whose errors are returned.
class MpiSession : NonCopyable {
 public:
  MpiSession() {
    int level = 0;
    MPI_Initialized(&was_running_);
    if (!was_running_) check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "start");
    check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &world_), "start");
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN);
    take_share();
  }

  /// After an exception the others may be waiting for this rank. It then ends unfinalised, and mpirun ends them.
  ~MpiSession() {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (has_ended || std::uncaught_exceptions() > 0) return;
    MPI_Comm_free(&world_);
    if (!was_running_) MPI_Finalize();
  }

  MPI_Comm communicator() const { return world_; }

 private:
  /// Each core is shared evenly among the ranks that may run on it.
  void take_share() const {
    cpu_set_t allowed{};
    const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    std::array<int, CPU_SETSIZE> users{};
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) users[cpu] = is_known && CPU_ISSET(cpu, &allowed);
    MPI_Comm machine = MPI_COMM_NULL;
    int place = 0;
    check_mpi(MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
              "find this machine's ranks");
    MPI_Comm_rank(machine, &place);
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine), "share the cores");
    MPI_Comm_free(&machine);
    double cores = 1e-6;  // Three thirds must not fall short of one.
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
      if (is_known && CPU_ISSET(cpu, &allowed)) cores += 1.0 / users[cpu];
    share_machine(place, std::max(static_cast<int>(cores), 1));
  }

  int was_running_ = 0;
  MPI_Comm world_ = MPI_COMM_NULL;
};

}  // namespace kc::detail
