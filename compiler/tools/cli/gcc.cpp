// Where g++ and Clang differ: flags that only g++ has, and code that only Clang can link.
#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/system.hpp"

namespace kc::cli {
namespace {

/// What follows -f or -fno-. A * stands for any ending.
constexpr llvm::StringRef gcc_features =
    // The optimiser. Clang's -flto would give g++ bitcode.
    "aggressive-loop-optimizations allocation-dce allow-store-data-races auto-inc-dec bit-tests code-hoisting "
    "combine-stack-adjustments compare-elim conserve-stack cprop-registers crossjumping cse-* dce declone-ctor-dtor "
    "delayed-branch delete-dead-exceptions devirtualize* dse early-inlining fat-lto* fold-simple-inlines "
    "forward-propagate fp-int-builtin-inexact function-cse gcse* graphite* guess-branch-probability "
    "hoist-adjacent-loads if-conversion* indirect-inlining inline-atomics ipa-* ira-* isolate-erroneous-paths-* "
    "lifetime-dse* live-range-shrinkage loop-* lra-remat lto* move-loop-* nothrow-opt optimize-strlen partial-inlining "
    "peephole* predictive-commoning printf-return-value ree reorder-* rerun-* reschedule-* sched-* sched2-* "
    "schedule-fusion section-anchors sel-sched-* selective-scheduling* shrink-wrap* simd-cost-model* split-ivs-* "
    "split-loops split-paths split-wide-types* ssa-* stdarg-opt store-merging thread-jumps toplevel-reorder tree-* "
    "unconstrained-commons use-linker-plugin vect-cost-model* version-loops-for-strides vpt "
    // Messages, reports and debug information.
    "analyzer* callgraph-info* checking* compare-debug* concepts-diagnostics-depth* diagnostics-column-* "
    "diagnostics-generate-patch diagnostics-minimum-margin-width* diagnostics-path-* diagnostics-plain-output "
    "diagnostics-show-caret diagnostics-show-cwe diagnostics-show-labels diagnostics-show-path-depths "
    "diagnostics-urls* "
    "dump-* emit-class-debug-always emit-struct-debug-* max-errors* mem-report* merge-debug-strings opt-info* "
    "pretty-templates report-bug time-report-details track-macro-expansion* var-tracking* "
    // What C++20 has anyway, and what CMake adds to look for its modules.
    "canonical-system-headers concepts* coroutines deps-* ext-numeric-literals gnu-unique implicit-constexpr "
    "large-source-files module-mapper* modules-ts new-inheriting-ctors new-ttp-matching strong-eval-order*";

/// The same, after -g or -gno-.
constexpr llvm::StringRef gcc_debugging =
    "as-loc-support as-locview-support describe-dies inline-points statement-frontiers variable-location-views*";

bool is_among(llvm::StringRef name, llvm::StringRef patterns) {
  name.consume_front("no-");
  return llvm::any_of(llvm::split(patterns, ' '), [&](llvm::StringRef pattern) {
    return pattern.consume_back("*") ? name.starts_with(pattern) : name == pattern;
  });
}

}  // namespace

bool is_only_for_gcc(std::string_view flag) {
  if (flag.starts_with("-f")) return is_among(flag.substr(2), gcc_features);
  if (flag.starts_with("-g")) return is_among(flag.substr(2), gcc_debugging);
  return flag.starts_with("--param") || flag.starts_with("-specs") || flag.starts_with("--specs");
}

void refuse_what_clang_would_change(const Arguments& flags) {
  if (const char* flag = "-fsingle-precision-constant"; llvm::is_contained(flags, flag))
    throw Failure(fmt::format("kernelc cannot compile with {}, which changes what a file means only under g++", flag));
}

void refuse_what_gcc_cannot_link(const Arguments& flags, const std::string& linker) {
  const auto counts = [](llvm::StringRef flag) {
    return flag == "--coverage" || flag == "-coverage" || flag == "-fprofile-arcs" ||
           flag.starts_with("-fprofile-generate");
  };
  const auto flag = llvm::find_if(flags, counts);
  if (flag == flags.end()) return;
  for (const std::filesystem::path& name : {std::filesystem::path(linker), real_program(linker)})
    if (name.filename().string().find("clang") != std::string::npos) return;
  throw Failure(
      fmt::format("kernelc cannot compile with {} for '{}', which lacks Clang's counters: link with Clang, or "
                  "leave the flag off files that launch kernels",
                  *flag, linker));
}

}  // namespace kc::cli
