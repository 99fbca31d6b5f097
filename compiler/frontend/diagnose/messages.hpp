// What Clang knows of a file, as plain data for editors and reports.
#pragma once
#include "compiler/frontend/diagnose/survey.hpp"
#include "compiler/frontend/frontend.hpp"

namespace kc::frontend {

/// Appends each diagnostic to `messages`, which must outlive it.
std::unique_ptr<clang::DiagnosticConsumer> collect_into(std::vector<Message>& messages);

void add_lookup_hovers(const clang::ASTContext& context, const Survey& survey, std::vector<Annotation>& hovers);
Annotation launch_hover(const clang::ASTContext& context, clang::SourceLocation launch, const ir::Module& kernel);

/// Those that are not system headers, by absolute path.
std::set<std::string> users_files(const clang::SourceManager& sources);

}  // namespace kc::frontend
