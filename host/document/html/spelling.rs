//! Spells names as the tree has them: in lower case, but for the mixed-case names of SVG and MathML.

use std::borrow::Cow;

use crate::document::tree::{NodeKind, without_nul};

const SVG_ELEMENTS: &str = "altGlyph altGlyphDef altGlyphItem animateColor animateMotion animateTransform clipPath \
    feBlend feColorMatrix feComponentTransfer feComposite feConvolveMatrix feDiffuseLighting feDisplacementMap \
    feDistantLight feDropShadow feFlood feFuncA feFuncB feFuncG feFuncR feGaussianBlur feImage feMerge feMergeNode \
    feMorphology feOffset fePointLight feSpecularLighting feSpotLight feTile feTurbulence foreignObject glyphRef \
    linearGradient radialGradient textPath";

const SVG_ATTRIBUTES: &str = "attributeName attributeType baseFrequency baseProfile calcMode clipPathUnits \
    diffuseConstant edgeMode filterUnits glyphRef gradientTransform gradientUnits kernelMatrix kernelUnitLength \
    keyPoints keySplines keyTimes lengthAdjust limitingConeAngle markerHeight markerUnits markerWidth \
    maskContentUnits maskUnits numOctaves pathLength patternContentUnits patternTransform patternUnits pointsAtX \
    pointsAtY pointsAtZ preserveAlpha preserveAspectRatio primitiveUnits refX refY repeatCount repeatDur \
    requiredExtensions requiredFeatures specularConstant specularExponent spreadMethod startOffset stdDeviation \
    stitchTiles surfaceScale systemLanguage tableValues targetX targetY textLength viewBox viewTarget \
    xChannelSelector yChannelSelector zoomAndPan";

fn listed(list: &'static str, name: &str) -> Option<&'static str> {
    list.split(' ').find(|listed| listed.eq_ignore_ascii_case(name))
}

pub fn element(kind: NodeKind, lower_case: &str) -> &str {
    if kind == NodeKind::Svg { listed(SVG_ELEMENTS, lower_case).unwrap_or(lower_case) } else { lower_case }
}

pub fn attribute(kind: NodeKind, written: &str) -> Cow<'_, str> {
    let mixed_case = match kind {
        NodeKind::Svg => listed(SVG_ATTRIBUTES, written),
        NodeKind::MathMl => listed("definitionURL", written),
        NodeKind::Xml => return Cow::Borrowed(written),
        NodeKind::Html
        | NodeKind::Text
        | NodeKind::RawText
        | NodeKind::JoinedText
        | NodeKind::Comment
        | NodeKind::Instruction
        | NodeKind::Doctype
        | NodeKind::Document
        | NodeKind::Dropped => None,
    };
    mixed_case.map_or_else(|| lower_case(written), Cow::Borrowed)
}

pub fn lower_case(written: &str) -> Cow<'_, str> {
    let has_capitals = written.bytes().any(|byte| byte.is_ascii_uppercase());
    without_nul(if has_capitals { Cow::Owned(written.to_ascii_lowercase()) } else { Cow::Borrowed(written) })
}
