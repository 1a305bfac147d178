//! The problem of any kernel family.

use vkreduce_kernels::attention::Attention;
use vkreduce_kernels::expression::Work;
use vkreduce_kernels::index::Scatter;
use vkreduce_kernels::matrix::Product;
use vkreduce_kernels::reduce;
use vkreduce_kernels::scan::Scan;
use vkreduce_kernels::select::top::TopK;
use vkreduce_kernels::window::Window;

pub enum Problem {
    Map(Work),
    Scatter(Scatter),
    Product(Box<Product>),
    Window(Box<Window>),
    Scan(Scan),
    TopK(TopK),
    Reduce(Box<reduce::Problem>),
    Attention(Box<Attention>),
}
