// vprintf, which takes its arguments in one buffer, each aligned to its size.
#include <cstdio>
#include <cstring>

#include "tests/runtime/devices/cuda/standin/ptx/statement.hpp"

namespace kc::standin::ptx {
namespace {

class Printer {
 public:
  Printer(const Warp& warp, int lane) : warp_(warp), lane_(lane) {}

  void print(Bits format_parameter, Bits arguments_parameter) {
    const std::string format = text_at(read<Bits>(format_parameter));
    arguments_ = read<Bits>(arguments_parameter);
    for (std::size_t at = 0; at < format.size();) {
      const std::size_t end = format[at] == '%' ? format.find_first_of("%cdiouxXpeEfFgGaAs", at + 1) : at;
      if (end == std::string::npos) throw Error("a format ends within a conversion");
      format[end] == '%' || end == at ? void(std::putchar(format[end])) : convert(format.substr(at, end + 1 - at));
      at = end + 1;
    }
  }

 private:
  template <class T>
  T read(Bits address) const {
    T value;
    std::memcpy(&value, locate(warp_, lane_, address, sizeof value), sizeof value);
    return value;
  }

  template <class T>
  T next() {
    arguments_ = (arguments_ + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
    return read<T>(arguments_ - sizeof(T));
  }

  std::string text_at(Bits address) const {
    std::string text;
    while (const char c = read<char>(address++)) text += c;
    return text;
  }

  void convert(std::string conversion) {
    for (std::size_t star = 0; (star = conversion.find('*')) != std::string::npos;)
      conversion.replace(star, 1, std::to_string(next<int>()));
    if (conversion.ends_with('s')) {
      std::printf(conversion.c_str(), text_at(next<Bits>()).c_str());
    } else if (std::strchr("eEfFgGaA", conversion.back())) {
      std::printf(conversion.c_str(), next<double>());
    } else if (conversion.find_first_of("lp") != std::string::npos) {
      std::printf(conversion.c_str(), next<Bits>());
    } else {
      std::printf(conversion.c_str(), next<int>());
    }
  }

  const Warp& warp_;
  int lane_;
  Bits arguments_ = 0;
};

}  // namespace

Action print_action(Bits format, Bits arguments) {
  return [=](const Warp& warp, Mask mask) {
    for_each_lane(mask, [&](int lane) { Printer(warp, lane).print(format, arguments); });
  };
}

}  // namespace kc::standin::ptx
